name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.10", ros: jazzy, constraint: scripts/oldest.txt}
          - {python: "3.11", ros: jazzy, constraint: ""}
          - {python: "3.14", ros: kilted, constraint: ""}
    env:
      ROS_WHEELS: ${{ matrix.ros }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.constraint
        run: echo "PIP_CONSTRAINT=$PWD/${{ matrix.constraint }}" >> "$GITHUB_ENV"
      - run: make test
      - run: make demo

  colcon:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        ros: [humble, jazzy, kilted]
    container: ros:${{ matrix.ros }}
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      # Humble knows only this one. Later distributions warn of it unless it is empty.
      ROS_LOCALHOST_ONLY: ${{ matrix.ros == 'humble' && '1' || '' }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/gabor_ica_detector
      - name: Install, as docs/installing.md says
        run: |
          apt-get update
          apt-get install -y python3-venv python3-tk "ros-$ROS_DISTRO-vision-msgs" "ros-$ROS_DISTRO-cv-bridge"
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          python3 -m venv --system-site-packages venv
          touch venv/COLCON_IGNORE
          source venv/bin/activate
          pip install --upgrade pip
          pip install "numpy<2" "setuptools<80" "./src/gabor_ica_detector[test]"
          python -m colcon build
      - name: colcon test
        run: |
          source venv/bin/activate
          source install/setup.bash
          python -m colcon test --event-handlers console_direct+ --return-code-on-test-failure
