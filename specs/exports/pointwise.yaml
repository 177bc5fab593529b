format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.arithmetic:
      [add, sub, mul, div, pow, addcmul, addcdiv, lerp, clamp, clamp_min, clamp_max, sub as subtract,
       mul as multiply, div as divide, div as true_divide, clamp as clip]
    specnn_runtime._tensor.functions.unary:
      [neg, abs, sign, floor, ceil, trunc, frac, round, relu, square, sqrt, rsqrt, reciprocal, exp, exp2,
       expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh,
       sigmoid, erf, erfc, erfinv, logical_not, bitwise_not, nan_to_num, isnan, isinf, isfinite, isposinf,
       isneginf, logit, deg2rad, rad2deg, neg as negative, abs as absolute, asin as arcsin, acos as arccos,
       atan as arctan, relu_, sinc]
    specnn_runtime._tensor.functions.binary:
      [eq, ne, lt, le, gt, ge, logical_and, logical_or, logical_xor, bitwise_and, bitwise_or, bitwise_xor,
       bitwise_left_shift, bitwise_right_shift, floor_divide, remainder, fmod, atan2, hypot, xlogy,
       masked_fill, logaddexp, maximum, minimum, isclose, allclose, equal, ne as not_equal, lt as less,
       le as less_equal, gt as greater, ge as greater_equal, atan2 as arctan2]
  methods:
    specnn_runtime._tensor.functions.arithmetic:
      [add_, sub_, mul_, div_, pow_, addcmul_, addcdiv_, lerp_, clamp_, clamp_min_, clamp_max_,
       clamp_ as clip_]
    specnn_runtime._tensor.functions.unary:
      [neg_, abs_, sign_, floor_, ceil_, trunc_, frac_, round_, square_, sqrt_, rsqrt_, reciprocal_, exp_,
       exp2_, expm1_, log_, log2_, log10_, log1p_, sin_, cos_, tan_, asin_, acos_, atan_, sinh_, cosh_, tanh_,
       asinh_, acosh_, atanh_, sigmoid_, erf_, erfc_, erfinv_, logical_not_, bitwise_not_, nan_to_num_,
       neg as __neg__, abs as __abs__, bitwise_not as __invert__]
    specnn_runtime._tensor.functions.binary:
      [eq_, ne_, lt_, le_, gt_, ge_, logical_and_, logical_or_, logical_xor_, bitwise_and_, bitwise_or_,
       bitwise_xor_, bitwise_left_shift_, bitwise_right_shift_, floor_divide_, remainder_, fmod_, atan2_,
       hypot_, xlogy_, masked_fill_, tensor_where as where]
  operators:
    specnn_runtime._tensor.functions.arithmetic:
      [add as __add__, add_ as __iadd__, add as __radd__, sub as __sub__, sub_ as __isub__, mul as __mul__,
       mul_ as __imul__, mul as __rmul__, div as __truediv__, div_ as __itruediv__, pow as __pow__,
       pow_ as __ipow__]
    specnn_runtime._tensor.functions.binary:
      [floor_divide as __floordiv__, floor_divide_ as __ifloordiv__, remainder as __mod__,
       remainder_ as __imod__, bitwise_and as __and__, bitwise_and_ as __iand__, bitwise_and as __rand__,
       bitwise_or as __or__, bitwise_or_ as __ior__, bitwise_or as __ror__, bitwise_xor as __xor__,
       bitwise_xor_ as __ixor__, bitwise_xor as __rxor__, bitwise_left_shift as __lshift__,
       bitwise_left_shift_ as __ilshift__, bitwise_right_shift as __rshift__,
       bitwise_right_shift_ as __irshift__, lt as __lt__, le as __le__, gt as __gt__, ge as __ge__,
       eq as __eq__, ne as __ne__]
  reflected_operators:
    specnn_runtime._tensor.functions.arithmetic: [sub as __rsub__, div as __rtruediv__, pow as __rpow__]
    specnn_runtime._tensor.functions.binary:
      [floor_divide as __rfloordiv__, remainder as __rmod__, bitwise_left_shift as __rlshift__,
       bitwise_right_shift as __rrshift__]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.binary: [where, result_type]
