format: 1
lazy_exports:
  specnn.distributions:
    specnn_runtime._distributions.distribution: [Distribution, ExponentialFamily]
    specnn_runtime._distributions.wrappers: [Independent, TransformedDistribution, MixtureSameFamily]
    specnn_runtime._distributions.location_scale:
      [Normal, Cauchy, Laplace, StudentT, Uniform, GeneralizedPareto, VonMises]
    specnn_runtime._distributions.gamma_family: [Exponential, Gamma, Chi2, FisherSnedecor, Dirichlet, Beta]
    specnn_runtime._distributions.binary: [Bernoulli, Geometric, Binomial, NegativeBinomial, Poisson]
    specnn_runtime._distributions.categorical:
      [Categorical, OneHotCategorical, OneHotCategoricalStraightThrough, Multinomial]
    specnn_runtime._distributions.relaxed: [ContinuousBernoulli, RelaxedBernoulli, RelaxedOneHotCategorical]
    specnn_runtime._distributions.transformed:
      [LogNormal, LogisticNormal, HalfNormal, HalfCauchy, Gumbel, InverseGamma, Kumaraswamy, Pareto, Weibull]
    specnn_runtime._distributions.multivariate: [MultivariateNormal, LowRankMultivariateNormal, Wishart, LKJCholesky]
    specnn_runtime._distributions.transform: [Transform, ComposeTransform, IndependentTransform, identity_transform]
    specnn_runtime._distributions.pointwise_transforms:
      [ExpTransform, SigmoidTransform, SoftplusTransform, TanhTransform, AbsTransform, PowerTransform, AffineTransform,
       CumulativeDistributionTransform]
    specnn_runtime._distributions.shaped_transforms:
      [SoftmaxTransform, StickBreakingTransform, LowerCholeskyTransform, PositiveDefiniteTransform,
       CorrCholeskyTransform, ReshapeTransform, StackTransform, CatTransform]
    specnn_runtime._distributions.kl: [kl_divergence, register_kl]
    specnn_runtime._distributions.constraint_registry: [biject_to, transform_to]
  specnn.distributions.transforms:
    specnn_runtime._distributions.transform: [Transform, ComposeTransform, IndependentTransform, identity_transform]
    specnn_runtime._distributions.pointwise_transforms:
      [ExpTransform, SigmoidTransform, SoftplusTransform, TanhTransform, AbsTransform, PowerTransform, AffineTransform,
       CumulativeDistributionTransform]
    specnn_runtime._distributions.shaped_transforms:
      [SoftmaxTransform, StickBreakingTransform, LowerCholeskyTransform, PositiveDefiniteTransform,
       CorrCholeskyTransform, ReshapeTransform, StackTransform, CatTransform]
  specnn.distributions.kl:
    specnn_runtime._distributions.kl: [kl_divergence, register_kl]
  specnn.distributions.constraint_registry:
    specnn_runtime._distributions.constraint_registry: [ConstraintRegistry, biject_to, transform_to]
  specnn.distributions.constraints:
    specnn_runtime._distributions.constraints:
      [Constraint, MixtureSameFamilyConstraint, boolean, cat, corr_cholesky, dependent, dependent_property,
       greater_than, greater_than_eq, half_open_interval, independent, integer_interval, interval, is_dependent,
       less_than, lower_cholesky, lower_triangular, multinomial, nonnegative, nonnegative_integer, one_hot, positive,
       positive_definite, positive_integer, positive_semidefinite, real, real_vector, simplex, square, stack, symmetric,
       unit_interval]
  specnn.distributions.utils:
    specnn_runtime._distributions.utils:
      [broadcast_all, clamp_probs, euler_constant, lazy_property, logits_to_probs, probs_to_logits, tril_matrix_to_vec,
       vec_to_tril_matrix, _standard_normal, _sum_rightmost]
  # torch's file for each distribution, which programs import from too.
  specnn.distributions.bernoulli:
    specnn_runtime._distributions.binary: [Bernoulli]
  specnn.distributions.beta:
    specnn_runtime._distributions.gamma_family: [Beta]
  specnn.distributions.binomial:
    specnn_runtime._distributions.binary: [Binomial]
  specnn.distributions.categorical:
    specnn_runtime._distributions.categorical: [Categorical]
  specnn.distributions.cauchy:
    specnn_runtime._distributions.location_scale: [Cauchy]
  specnn.distributions.chi2:
    specnn_runtime._distributions.gamma_family: [Chi2]
  specnn.distributions.continuous_bernoulli:
    specnn_runtime._distributions.relaxed: [ContinuousBernoulli]
  specnn.distributions.dirichlet:
    specnn_runtime._distributions.gamma_family: [Dirichlet]
  specnn.distributions.distribution:
    specnn_runtime._distributions.distribution: [Distribution]
  specnn.distributions.exp_family:
    specnn_runtime._distributions.distribution: [ExponentialFamily]
  specnn.distributions.exponential:
    specnn_runtime._distributions.gamma_family: [Exponential]
  specnn.distributions.fishersnedecor:
    specnn_runtime._distributions.gamma_family: [FisherSnedecor]
  specnn.distributions.gamma:
    specnn_runtime._distributions.gamma_family: [Gamma]
  specnn.distributions.generalized_pareto:
    specnn_runtime._distributions.location_scale: [GeneralizedPareto]
  specnn.distributions.geometric:
    specnn_runtime._distributions.binary: [Geometric]
  specnn.distributions.gumbel:
    specnn_runtime._distributions.transformed: [Gumbel]
  specnn.distributions.half_cauchy:
    specnn_runtime._distributions.transformed: [HalfCauchy]
  specnn.distributions.half_normal:
    specnn_runtime._distributions.transformed: [HalfNormal]
  specnn.distributions.independent:
    specnn_runtime._distributions.wrappers: [Independent]
  specnn.distributions.inverse_gamma:
    specnn_runtime._distributions.transformed: [InverseGamma]
  specnn.distributions.kumaraswamy:
    specnn_runtime._distributions.transformed: [Kumaraswamy]
  specnn.distributions.laplace:
    specnn_runtime._distributions.location_scale: [Laplace]
  specnn.distributions.lkj_cholesky:
    specnn_runtime._distributions.multivariate: [LKJCholesky]
  specnn.distributions.log_normal:
    specnn_runtime._distributions.transformed: [LogNormal]
  specnn.distributions.logistic_normal:
    specnn_runtime._distributions.transformed: [LogisticNormal]
  specnn.distributions.lowrank_multivariate_normal:
    specnn_runtime._distributions.multivariate: [LowRankMultivariateNormal]
  specnn.distributions.mixture_same_family:
    specnn_runtime._distributions.wrappers: [MixtureSameFamily]
  specnn.distributions.multinomial:
    specnn_runtime._distributions.categorical: [Multinomial]
  specnn.distributions.multivariate_normal:
    specnn_runtime._distributions.multivariate: [MultivariateNormal]
  specnn.distributions.negative_binomial:
    specnn_runtime._distributions.binary: [NegativeBinomial]
  specnn.distributions.normal:
    specnn_runtime._distributions.location_scale: [Normal]
  specnn.distributions.one_hot_categorical:
    specnn_runtime._distributions.categorical: [OneHotCategorical, OneHotCategoricalStraightThrough]
  specnn.distributions.pareto:
    specnn_runtime._distributions.transformed: [Pareto]
  specnn.distributions.poisson:
    specnn_runtime._distributions.binary: [Poisson]
  specnn.distributions.relaxed_bernoulli:
    specnn_runtime._distributions.relaxed: [LogitRelaxedBernoulli, RelaxedBernoulli]
  specnn.distributions.relaxed_categorical:
    specnn_runtime._distributions.relaxed: [ExpRelaxedCategorical, RelaxedOneHotCategorical]
  specnn.distributions.studentT:
    specnn_runtime._distributions.location_scale: [StudentT]
  specnn.distributions.transformed_distribution:
    specnn_runtime._distributions.wrappers: [TransformedDistribution]
  specnn.distributions.uniform:
    specnn_runtime._distributions.location_scale: [Uniform]
  specnn.distributions.von_mises:
    specnn_runtime._distributions.location_scale: [VonMises]
  specnn.distributions.weibull:
    specnn_runtime._distributions.transformed: [Weibull]
  specnn.distributions.wishart:
    specnn_runtime._distributions.multivariate: [Wishart]
