"""A program for torchrun. Its score is the sum of its ranks' numbers, counted from 1."""

import os

import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
total = torch.tensor(int(os.environ["RANK"]) + 1)
distributed.all_reduce(total)
if distributed.get_rank() == 0:
    print("total", int(total), "cards", len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
distributed.destroy_process_group()
