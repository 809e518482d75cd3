.PHONY: mixin

mixin: $(VENV) ## Build dashboards/ and alerts/ again, after a change to their Jsonnet
	jsonnetfmt -i *.libsonnet alerts/*.libsonnet dashboards/*.libsonnet
	$(BIN)/sidecar mixin . --prometheus-rule examples/kubernetes/sidecar/prometheus-rule.yaml
