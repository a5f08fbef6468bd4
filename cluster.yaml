# A lab's machines, over SSH. Fill in the addresses and the user, then run `ray up cluster.yaml`
# in this folder. docs/cluster.md has the rest.
cluster_name: tqa

provider:
  type: local
  head_ip: HEAD_IP
  worker_ips: [WORKER_IP_1, WORKER_IP_2]

auth:
  ssh_user: SSH_USER
  # If the head cannot yet log in to the workers, name a key that can. Ray copies it to the head.
  # ssh_private_key: ~/.ssh/tqa-cluster

# `ray up` makes ~/.ray/auth_token if there is none, and copies it to every machine.
auth_mode: token

# "sweeps/.." is this folder. Unlike ".", it cannot ship some other folder by mistake.
file_mounts:
  ~/tqa-cluster/project: sweeps/..
rsync_filter: [.gitignore]

setup_commands:
  - ~/tqa-cluster/project/cluster/install.sh

head_setup_commands:
  - ~/tqa-cluster/project/cluster/set-env.sh RAY_ADDRESS=auto TQA_DATA=tqa

head_start_ray_commands:
  # A worker that is switched off is waited for until it is back, not for 15 minutes.
  - AUTOSCALER_NODE_START_WAIT_S=inf ~/tqa-cluster/project/cluster/node.sh head
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ~/tqa-cluster/project/cluster/node.sh worker ray start --address=$RAY_HEAD_IP:6379
