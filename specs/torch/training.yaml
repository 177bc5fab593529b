# Layers, optimisers and data, under the further names by which packages import them.
format: 1
torch:
  torch.nn.attention:
    exports:
      specnn_runtime._standin.attention: [SDPBackend, sdpa_kernel]
  torch.nn.attention.flex_attention:
    values: {_DEFAULT_SPARSE_BLOCK_SIZE: 128}
    placeholders: [AuxRequest, BlockMask, and_masks, create_block_mask, flex_attention, or_masks]
  torch.nn.modules.lazy: {placeholders: [LazyModuleMixin]}
  torch.nn.modules.module:
    values: {_EXTRA_STATE_KEY_SUFFIX: _extra_state}
  torch.nn.modules.transformer:
    exports:
      specnn_runtime._standin.miscellany: [_get_activation_fn, _get_clones]
  torch.nn.parallel:
    placeholders: [data_parallel, gather, parallel_apply, replicate, scatter]
  torch.nn.parallel.distributed: {mirrors: specnn.nn.parallel}
  torch.nn.common_types:
    exports:
      specnn_runtime._standin.miscellany:
        [OneOrMoreSizes as _size_1_t, OneOrMoreSizes as _size_2_t, OneOrMoreSizes as _size_3_t,
         OneOrMoreSizes as _size_any_t]
  torch.nn.utils.clip_grad: {mirrors: specnn.nn.utils}
  torch.amp.autocast_mode: {mirrors: specnn.amp}
  torch.optim.optimizer:
    mirrors: specnn.optim
    exports:
      specnn_runtime._standin.miscellany: [ParamsT, required]
  torch.optim.adam: {mirrors: specnn.optim}
  torch.optim.adamw: {mirrors: specnn.optim}
  torch.optim.sgd: {mirrors: specnn.optim}
  torch.utils._pytree:
    exports:
      specnn_runtime._standin.pytree:
        [SUPPORTED_NODES, GetAttrKey, MappingKey, SequenceKey, TreeSpec, register_pytree_node, tree_flatten,
         tree_leaves, tree_map, tree_map_only, tree_structure, tree_unflatten, _dict_flatten,
         _dict_flatten_with_keys, _dict_unflatten, register_pytree_node as _register_pytree_node]
      typing: [Any as Context, Any as PyTree]
    placeholders: [treespec_dumps, treespec_loads]
  torch.utils.checkpoint:
    exports:
      specnn_runtime._standin.eager: [nothing as set_device_states]
      specnn_runtime._standin.miscellany: [get_device_states]
  torch.utils.data:
    placeholders: [IterDataPipe, MapDataPipe]
  torch.utils.data._utils.collate: {mirrors: specnn.utils.data}
  torch.utils.data.datapipes.iter.combinatorics: {placeholders: [ShufflerIterDataPipe]}
  torch.utils.model_zoo:
    exports:
      specnn_runtime._standin.hub: [load_state_dict_from_url as load_url]
      tqdm: [tqdm]
