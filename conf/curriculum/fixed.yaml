name: fixed
level: 100
