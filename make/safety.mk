.PHONY: soak fuzz
MINUTES ?= 30
SECONDS_EACH ?= 30
FUZZ := .tools/fuzz

soak: $(VENV) ## Watch a server that keeps breaking, and see that all levels off; MINUTES=30
	$(BIN)/python -m tests.soak $(MINUTES)

fuzz: $(FUZZ)/.installed ## Fuzz the parsers and the API; SECONDS_EACH=30, K=http2 picks one
	nice $(FUZZ)/bin/python -m tests.fuzz $(SECONDS_EACH) $(K)

$(FUZZ)/.installed: tests/fuzz/requirements.txt requirements.lock | $(UV)
	@echo "Installing the fuzzers into $(FUZZ) ..."
	@$(UV) venv -q --clear --no-project --python 3.11 $(FUZZ)
	@$(UV) pip install -q --python $(FUZZ) -c requirements.lock -r $< -e .
	@touch $@
