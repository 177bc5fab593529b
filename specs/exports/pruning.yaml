format: 1
lazy_exports:
  specnn.nn.utils.prune:
    specnn_runtime._nn.utils.prune:
      [custom_from_mask, global_unstructured, identity, is_pruned, l1_unstructured, ln_structured, random_structured,
       random_unstructured, remove]
    specnn_runtime._nn.utils.pruning_methods:
      [BasePruningMethod, CustomFromMask, Identity, L1Unstructured, LnStructured, PruningContainer, RandomStructured,
       RandomUnstructured]
  specnn.nn.utils:
    specnn_runtime._nn.utils.fusion:
      [fuse_conv_bn_eval, fuse_conv_bn_weights, fuse_linear_bn_eval, fuse_linear_bn_weights]
  specnn.nn.utils.fusion:
    specnn_runtime._nn.utils.fusion:
      [fuse_conv_bn_eval, fuse_conv_bn_weights, fuse_linear_bn_eval, fuse_linear_bn_weights]
