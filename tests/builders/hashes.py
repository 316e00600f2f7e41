from hardpan.evaluation.contracts import describe_case, describe_contract, with_task_contract


def benchmark_hashes(cfg):
    """The contract's hash and each case's, as a benchmark with this config would record them."""
    cfg = with_task_contract(cfg)
    return describe_contract(cfg)["hash"], {name: describe_case(cfg, name)["hash"] for name in cfg.suite.cases}
