#!/usr/bin/env bash
# Builds the kernel for 64-bit Arm, runs it under qemu, and compares its digests with this machine's.
# It says nothing about speed.
#
# Needs Debian with g++-aarch64-linux-gnu and qemu-user, and an environment that has ".[test]". It
# installs nothing and needs no root. Name a folder to keep the downloads and the build there.
set -euo pipefail
cd "$(dirname "$0")/.."
if (($#)); then
    mkdir -p "$1"
    work=$(realpath "$1")
else
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
fi

# Debian's Python for Arm, unpacked with a private apt state.
unpack_python() {
    mkdir -p "$work"/apt/{lists,cache/archives}/partial
    : >"$work/apt/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status"
        -o Dir::Cache="$work/apt/cache" -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$work"/apt/cache/archives/*.deb; do dpkg-deb -x "$package" "$work/root"; done
    printf '#!/usr/bin/env bash\nexec qemu-aarch64 -cpu cortex-a72 -L %q %q "$@"\n' \
        "$work/root" "$work/root/usr/bin/python3" >"$work/python"
    chmod +x "$work/python"
}

# The Arm wheels of what digests.py imports, in the versions that are installed here.
install_wheels() {
    python -m pip list --format=freeze >"$work/versions.txt"
    python -m pip install --quiet --target "$work/site" -c "$work/versions.txt" --no-compile \
        --only-binary=:all: --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        --python-version "$("$work/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
        backports.zstd fsspec isal numpy pyarrow regex rich tenacity xxhash
}

build_package() {
    python -m pip install --quiet --upgrade --target "$work/tools" nanobind
    CXXFLAGS="${CXXFLAGS:-} -idirafter $work/root/usr/include" cmake -S . -B "$work/build" -DCMAKE_BUILD_TYPE=Release --log-level=WARNING \
        -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DPython_EXECUTABLE="$work/python" \
        -Dnanobind_DIR="$work/tools/nanobind/cmake"
    cmake --build "$work/build" --parallel "$(nproc)" >/dev/null
    rm -rf "$work/package"
    mkdir "$work/package"
    tar -c --exclude='*.so' streamtok | tar -x -C "$work/package"
    cmake --install "$work/build" --prefix "$work/package" >/dev/null
}

on_arm() { PYTHONPATH=$work/package:$work/site "$work/python" "$@"; }

[[ -e $work/python ]] || unpack_python
[[ -e $work/site ]] || install_wheels
build_package

# The reference panics on some random pipelines, while they are being made.
export RUST_BACKTRACE=0
digests=(scripts/digests.py "$work/cases.json")
python "${digests[@]}" >"$work/expected.txt"
on_arm "${digests[@]}" >"$work/arm-neon.txt" &
neon=$!
on_arm "${digests[@]}" --portable >"$work/arm-portable.txt" || { kill $neon && exit 1; }
wait $neon
python "${digests[@]}" --portable >"$work/portable.txt"
diff --unified=0 --from-file="$work/expected.txt" "$work"/{portable,arm-neon,arm-portable}.txt
echo "$(wc -l <"$work/expected.txt") digests are equal here and on Arm, with vector and portable code."
