.PHONY: test-kube
test-kube: $(VENV) ## The Kubernetes component on a real kubelet in qemu; renews tests/data/kube
	$(PYTEST) -s -m kube
