# The files in which torch keeps its layers and their bases, from which programs import them.
format: 1
gathers:
  specnn.nn.modules: ["*"]
  specnn.nn.modules.activation: [activation/*, softmax/*, attention/multihead_attention]
  specnn.nn.modules.adaptive: [loss/adaptive_log_softmax]
  specnn.nn.modules.batchnorm: [normalization/*batch_norm, normalization/norm_base]
  specnn.nn.modules.channelshuffle: [shape/channel_shuffle]
  specnn.nn.modules.conv: [convolution/*]
  specnn.nn.modules.distance: [distance/*]
  specnn.nn.modules.dropout: [dropout/*]
  specnn.nn.modules.flatten: [shape/*flatten]
  specnn.nn.modules.fold: [shape/*fold]
  specnn.nn.modules.instancenorm: [normalization/instance_norm, normalization/norm_base]
  specnn.nn.modules.linear: [linear/*, utility/identity]
  specnn.nn.modules.loss: [loss/*]
  specnn.nn.modules.normalization:
    [normalization/group_norm, normalization/layer_norm, normalization/local_response_norm, normalization/rms_norm]
  specnn.nn.modules.padding: [padding/*]
  specnn.nn.modules.pixelshuffle: [shape/pixel_shuffle]
  specnn.nn.modules.pooling: [pooling/*]
  specnn.nn.modules.rnn: [recurrent/*]
  specnn.nn.modules.sparse: [embedding/*]
  specnn.nn.modules.transformer: [attention/transformer*]
  specnn.nn.modules.upsampling: [resampling/*]
lazy_exports:
  specnn.nn.modules: &containers
    specnn_runtime._nn.containers: [ModuleDict, ModuleList, Sequential]
    specnn_runtime._nn.module: [Module]
    specnn_runtime._nn.parameter_containers: [ParameterDict, ParameterList]
  specnn.nn.modules.container: *containers
