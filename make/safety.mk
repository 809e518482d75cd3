.PHONY: soak fuzz
MINUTES ?= 30
SECONDS_EACH ?= 30

soak: $(VENV) ## Watch a server that keeps breaking, and see that all levels off; MINUTES=30
	$(BIN)/python -m tests.soak $(MINUTES)

fuzz: $(VENV) ## Fuzz the parsers and the API; SECONDS_EACH=30, K=http2 picks one
	nice $(BIN)/python -m tests.fuzz $(SECONDS_EACH) $(K)
