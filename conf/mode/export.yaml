policy: null
output_dir: null
