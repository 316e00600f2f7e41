output: null
mass: null
boom_length: null
stick_length: null
bucket_capacity: null
bucket_force: null
bucket_length: null
urdf: null
urdf_joints: {swing: null, boom: null, stick: null, bucket: null}
urdf_edge: null
