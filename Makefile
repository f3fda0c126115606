PYTHON ?= python3

.PHONY: demo test benchmark

demo test benchmark:
	$(PYTHON) tasks.py $@
