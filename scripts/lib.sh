# What the scripts share. They source it from the repository's root.

# Without bytecode, every run in the tests would compile torch anew.
unset PYTHONDONTWRITEBYTECODE

# Runs a command unless it already succeeded with these very inputs.
unless_current() {
  local stamp=$1 inputs=$2 digest
  shift 2
  # shellcheck disable=SC2086
  digest=$(cat $inputs | cksum)
  if [ "$(cat "$stamp" 2>/dev/null)" != "$digest" ]; then
    "$@"
    echo "$digest" >"$stamp"
  fi
}

unavailable() {
  echo "These tests need $1." >&2
  exit 3
}

from_conda_forge() {
  local prefix=$1 package=$2 conda
  [ ! -x "$prefix/bin/${package%=*}" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    unavailable "micromamba, mamba or conda, to install $package"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package"
}

run_pytest() {
  local python=$1
  shift
  # The workers already fill the cores, so torch's own threads would only contend.
  OMP_NUM_THREADS=1 "$python" -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal "$@" ||
    exit 1 # Its own status 3 would read as "unavailable".
}
