scheduler: none
