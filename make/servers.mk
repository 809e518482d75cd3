.PHONY: test-servers
test-servers: $(VENV) ## Eight more real servers, installed on first use (about 15 GB); K=vllm picks one
	$(PYTEST) -m servers $(if $(K),-k '$(K)')
