format: 1
exports:
  specnn.distributed:
    specnn_runtime._distributed.process_group:
      [is_available, is_initialized, init_process_group, destroy_process_group, get_rank, get_world_size,
       get_backend, group]
    specnn_runtime._distributed.collectives:
      [ReduceOp, Work, barrier, all_reduce, reduce, broadcast, all_gather, all_gather_into_tensor,
       all_gather_object, broadcast_object_list]
  specnn.nn.parallel:
    specnn_runtime._distributed.data_parallel: [DistributedDataParallel]
  specnn.utils.data.distributed:
    specnn_runtime._distributed.sampler: [DistributedSampler]
lazy_exports:
  specnn.utils.data:
    specnn_runtime._distributed.sampler: [DistributedSampler]
