policy: null
condition: null
results: null
overrule: null
retract: null
