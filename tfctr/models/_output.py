from tfctr.features.targets._head import Output as Output
