# AWS: a CPU head, and spot GPU workers that come with the work and go with it.
# This file passes Ray's schema, but it has never been launched. See docs/cluster.md.
# Fill in the image, then run `ray up cluster-aws.yaml` in this folder.
cluster_name: tqa-aws
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # `ray down` then stops the head instead of terminating it, which keeps its disk and the results.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

# `ray up` makes ~/.ray/auth_token if there is none, and copies it to every machine.
auth_mode: token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # it prepares data and keeps the results, and runs no trials
    node_config:
      InstanceType: m6i.xlarge
      # The region's Deep Learning Base AMI (Ubuntu 24.04), as printed by
      #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text --name \
      #     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      ImageId: &image AMI_ID
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: false}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g4dn.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3}

# "sweeps/.." is this folder. Unlike ".", it cannot ship some other folder by mistake.
file_mounts:
  ~/tqa-cluster/project: sweeps/..
rsync_filter: [.gitignore]

setup_commands:
  # A new instance's own updates hold apt's lock for a while.
  - dpkg -s python3-venv >/dev/null 2>&1 ||
    (sudo apt-get update; sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv)
  - ~/tqa-cluster/project/cluster/install.sh boto3

head_setup_commands:
  - ~/tqa-cluster/project/cluster/set-env.sh RAY_ADDRESS=auto TQA_DATA=tqa

head_start_ray_commands:
  - ~/tqa-cluster/project/cluster/node.sh head
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ~/tqa-cluster/project/cluster/node.sh worker ray start --address=$RAY_HEAD_IP:6379
