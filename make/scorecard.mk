.PHONY: scorecard

scorecard: $(VENV) ## Provoke each fault and count the right verdicts; ARGS="--repeat 1 --only KIND"
	$(BIN)/python -m tests.scorecard $(ARGS)
