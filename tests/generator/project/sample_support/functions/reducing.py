def legacy(average, reduction):
    return reduction if average is None else "mean" if average else "sum"


def reduce(values, reduction):
    return values if reduction == "none" else getattr(values, reduction)()
