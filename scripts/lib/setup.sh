# Sourced by the scripts: installs what is missing and says so. Tools live in $TOOLS, outside
# target/, so that `cargo clean` does not throw away a slow build.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${VKREDUCE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/vkreduce}
mkdir -p "$TOOLS"

say() { echo "vkreduce setup: $*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
    if ! have apt-get; then
        say "this is not Debian or Ubuntu: assuming that the equivalents of $* are installed"
        return
    fi
    local package missing=() sudo=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    say "installing with apt-get: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# Installs conda-forge packages into $TOOLS/$1. Fails where no conda client is on the PATH.
conda_forge() {
    local prefix=$TOOLS/$1 client
    shift
    client=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    say "installing from conda-forge into $prefix: $*"
    rm -rf "$prefix"
    "$client" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2
}

# The same, unless it has been done.
need_conda_forge() {
    [ -e "$TOOLS/$1/ready" ] || { conda_forge "$@" && touch "$TOOLS/$1/ready"; }
}

shaderc_from_conda() {
    conda_forge shaderc shaderc patchelf || return 1
    # With its full path as its name, the build step finds the library without LD_LIBRARY_PATH,
    # which would also put conda's C++ runtime under the Vulkan driver.
    local library
    library=$(readlink -f "$TOOLS/shaderc/lib/libshaderc.so")
    "$TOOLS/shaderc/bin/patchelf" --set-soname "$library" --output "$library.new" "$library" &&
        mv "$library.new" "$library"
}

shaderc_from_source() {
    need_packages build-essential cmake git python3
    say "building shaderc from source into $TOOLS/shaderc, once: about 13 minutes on two cores"
    local work=$TOOLS/shaderc-build
    rm -rf "$TOOLS/shaderc"
    mkdir -p "$work/src" "$TOOLS/shaderc/lib"
    : >"$work/src/lib.rs"
    cat >"$work/Cargo.toml" <<EOF
[package]
name = "shaderc-build"
edition = "2021"
[dependencies]
shaderc-sys = { version = "0.10", features = ["build-from-source"] }
[workspace]
EOF
    (cd "$work" && cargo build --release --target-dir target >&2)
    cp "$(find "$work/target" -name libshaderc_combined.a | head -n 1)" "$TOOLS/shaderc/lib/"
    rm -rf "$work"
}

# Debian 12's libshaderc-dev does not link, so the system's copy is never used.
need_shaderc() {
    need_packages gcc libc6-dev
    [ -z "${SHADERC_LIB_DIR:-}${VULKAN_SDK:-}" ] || return 0
    if [ ! -e "$TOOLS/shaderc/ready" ]; then
        shaderc_from_conda || shaderc_from_source
        touch "$TOOLS/shaderc/ready"
    fi
    export SHADERC_LIB_DIR=$TOOLS/shaderc/lib
    # The same for a plain `cargo` in this checkout.
    if [ ! -e "$ROOT/.cargo/config.toml" ]; then
        mkdir -p "$ROOT/.cargo"
        printf '[env]\nSHADERC_LIB_DIR = "%s"\n' "$SHADERC_LIB_DIR" >"$ROOT/.cargo/config.toml"
    fi
}

# The loader, and Mesa's drivers (lavapipe among them) where no driver is installed.
need_vulkan() {
    need_packages libvulkan1
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null ||
        compgen -G '/etc/vulkan/icd.d/*.json' >/dev/null ||
        need_packages mesa-vulkan-drivers
}

need_validation() {
    [ -n "${VULKAN_SDK:-}" ] || need_packages vulkan-validationlayers spirv-tools libvulkan-dev
}

# Debian 12's spirv-val is older than cooperative matrices. Without conda, the one on the PATH must know them.
need_spirv_val() {
    [ -n "${VULKAN_SDK:-}" ] || ! need_conda_forge spirv-tools spirv-tools ||
        export VKREDUCE_TEST_SPIRV_VAL=$TOOLS/spirv-tools/bin/spirv-val
}

# Sets PYTHON to an environment that holds scripts/requirements.txt.
need_python() {
    local venv=$TOOLS/python wanted=$ROOT/scripts/requirements.txt
    PYTHON=$venv/bin/python
    cmp -s "$wanted" "$venv/requirements.txt" && return
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
    say "installing with pip into $venv: $(cut -d';' -f1 "$wanted" | xargs)"
    python3 -m venv "$venv"
    "$PYTHON" -m pip install -q -r "$wanted" >&2
    cp "$wanted" "$venv/requirements.txt"
}

# Puts Zig on the PATH, and cargo-zigbuild, which translates rustc's arguments for it.
# Zig's linker can aim at an older glibc than the system's.
need_zig() {
    if [ ! -e "$TOOLS/zig/ready" ]; then
        say "installing with pip into $TOOLS/zig: cargo-zigbuild ziglang"
        python3 -m venv "$TOOLS/zig"
        "$TOOLS/zig/bin/pip" install -q cargo-zigbuild==0.24.1 ziglang==0.17.1 >&2
        touch "$TOOLS/zig/ready"
    fi
    PATH=$TOOLS/zig/bin:$PATH
}

# Sets OTHER_RUST to a toolchain with the standard libraries of these targets. conda-forge has them all for this version.
need_rust_for() {
    local version=1.93.1 libraries=("${@/#/rust-std-}")
    OTHER_RUST=$TOOLS/rust-cross
    need_conda_forge rust-cross "rust=$version" "${libraries[@]/%/=$version}" && return
    say "Rust for other systems comes from conda-forge: install micromamba, mamba or conda"
    return 1
}

# Sets PYTORCH to a Python that can export models. conda-forge's PyTorch has a build without CUDA.
need_pytorch() {
    need_conda_forge pytorch python=3.12 'pytorch=*=cpu*' transformers pip ||
        { say "PyTorch comes from conda-forge: install micromamba, mamba or conda" && exit 1; }
    PYTORCH=$TOOLS/pytorch/bin/python
    export LD_LIBRARY_PATH=$TOOLS/pytorch/lib
    "$PYTORCH" -m pip install -q onnx onnx_ir onnxscript "$@" >&2
}

# Sets LAVAPIPE_26 to conda-forge's lavapipe, with validation layers of its age.
need_lavapipe_26() {
    need_packages mesa-vulkan-drivers
    LAVAPIPE_26=$TOOLS/lavapipe-26
    need_conda_forge lavapipe-26 mesa-lavapipe=26 vulkan-validation-layers && return
    say "lavapipe 26 comes from conda-forge: install micromamba, mamba or conda"
    return 1
}

# Unpacks Debian packages into $TOOLS/$1, and installs nothing. $2 is empty, or names a suite such as "-backports".
need_unpacked() {
    local folder=$TOOLS/$1 release mirror package
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    local suite=$release$2
    shift 2
    [ ! -e "$folder/ready" ] || return 0
    say "unpacking from $suite into $folder: $*"
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
    rm -rf "$folder"
    mkdir -p "$folder/apt/lists/partial"
    echo "deb $mirror $suite main" >"$folder/apt/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/apt/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2
    (cd "$folder/apt" && "${apt[@]}" download "${@/%//$suite}" >&2)
    for package in "$folder"/apt/*.deb; do dpkg -x "$package" "$folder"; done
    rm -rf "$folder/apt"
    touch "$folder/ready"
}

# Sets SWIFTSHADER to the manifest of the driver that Debian's Chromium ships.
need_swiftshader() {
    need_unpacked swiftshader "" chromium-common
    SWIFTSHADER=$TOOLS/swiftshader/usr/lib/chromium/vk_swiftshader_icd.json
}

# Sets NEWER_MESA to the root of Debian's backport, which on Debian 12 is Mesa 25.0.
need_newer_mesa() {
    need_packages mesa-vulkan-drivers
    need_unpacked newer-mesa -backports mesa-vulkan-drivers libdrm2 libdrm-amdgpu1
    NEWER_MESA=$TOOLS/newer-mesa
}

need_test_tools() {
    need_shaderc
    need_vulkan
    need_validation
    need_spirv_val
    need_packages g++ binutils spirv-cross
    need_python
    "$PYTHON" "$ROOT/conformance/generate.py"
}

# Sets VKREDUCE_COMMAND, and puts wheels in dist/ whose libraries are those that scripts/test has built.
build_for_wheel_tests() {
    local release=${CARGO_TARGET_DIR:-$ROOT/target}/release
    # With all targets, so that this shares its work with the tests.
    cargo build --quiet --release --locked --workspace --all-targets
    export VKREDUCE_COMMAND=$release/vkreduce
    VKREDUCE_LIBRARIES=$release "$ROOT/scripts/wheel" >/dev/null
}
