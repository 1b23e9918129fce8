# Every target sets up what it needs: see scripts/ros-env.
RUN := scripts/ros-env

.PHONY: test lint demo clean

test: lint
	$(RUN) pytest --numprocesses 2 --dist loadfile

lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache

demo:
	TEST_TOOLS=no $(RUN) gabor-ica demo

clean:
	rm -rf .ros-env demo-output build dist install log *.egg-info
