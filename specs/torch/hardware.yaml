# Accelerators, of which there are none, and the ways of sharding a model over them.
format: 1
torch:
  torch.accelerator:
    exports:
      specnn.cuda: [device_count, empty_cache, is_available]
      specnn_runtime._standin.eager: [nothing as current_accelerator]
  torch.cpu:
    exports:
      specnn_runtime._standin.eager: [nothing as synchronize]
      specnn_runtime._standin.miscellany: [always as is_available, one as device_count]
  torch.cuda: {placeholders: [StreamContext, device, graph, stream]}
  torch.mps: &absent
    exports:
      specnn.cuda: [device_count, empty_cache, is_available, manual_seed, manual_seed_all]
  torch.mtia: *absent
  torch.xpu: *absent
  torch.distributed:
    exports:
      specnn_runtime._standin.eager: [never as is_gloo_available, never as is_nccl_available]
      specnn.distributed: [is_available as is_mpi_available]
    placeholders:
      [DeviceMesh, FileStore, ProcessGroup, all_to_all_single, get_process_group_ranks, init_device_mesh, new_group]
  torch.distributed._composable.fsdp: {placeholders: [fully_shard]}
  torch.distributed._functional_collectives: {placeholders: [all_to_all_single_autograd, wait_tensor]}
  torch.distributed.algorithms._checkpoint.checkpoint_wrapper:
    placeholders: [CheckpointImpl, apply_activation_checkpointing, checkpoint_wrapper, offload_wrapper]
  torch.distributed.algorithms.join: {placeholders: [Join]}
  torch.distributed.checkpoint: {placeholders: [load, save]}
  torch.distributed.checkpoint._consolidate_hf_safetensors: {placeholders: [consolidate_safetensors_files]}
  torch.distributed.checkpoint.default_planner: {placeholders: [DefaultLoadPlanner, DefaultSavePlanner]}
  torch.distributed.checkpoint.hf_storage: {placeholders: [HuggingFaceStorageReader, HuggingFaceStorageWriter]}
  torch.distributed.checkpoint.state_dict:
    placeholders:
      [StateDictOptions, get_model_state_dict, get_optimizer_state_dict, set_model_state_dict,
       set_optimizer_state_dict]
  torch.distributed.device_mesh: {placeholders: [DeviceMesh, init_device_mesh]}
  torch.distributed.distributed_c10d:
    mirrors: specnn.distributed
    exports:
      specnn_runtime._standin.eager: [never as is_xccl_available]
    placeholders: [ProcessGroup]
  torch.distributed.fsdp: &sharding
    placeholders:
      [BackwardPrefetch, CPUOffload, CPUOffloadPolicy, FSDPModule, FullOptimStateDictConfig, FullStateDictConfig,
       FullyShardedDataParallel, MixedPrecision, MixedPrecisionPolicy, OffloadPolicy, ShardingStrategy,
       StateDictType, fully_shard]
  torch.distributed.fsdp.fully_sharded_data_parallel: *sharding
  torch.distributed.fsdp.wrap:
    placeholders: [_or_policy, lambda_auto_wrap_policy, size_based_auto_wrap_policy, transformer_auto_wrap_policy]
  torch.distributed.nn: {placeholders: [all_gather]}
  torch.distributed.tensor:
    exports: &placements
      specnn_runtime._standin.sharding: [Partial, Placement, Replicate, Shard]
    placeholders: [DTensor, distribute_tensor]
  torch.distributed.tensor._utils: {placeholders: [compute_local_shape_and_global_offset]}
  torch.distributed.tensor.parallel: {placeholders: [ColwiseParallel, RowwiseParallel, parallelize_module]}
  torch.distributed.tensor.placement_types: {exports: *placements, placeholders: [_StridedShard]}
