//! The provider structs of ONNX Runtime 1.24, which `ort-sys` lacks. A function that is not used here is `Unused`.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_int, c_void};

pub use ort_sys::*;

/// The version that the structs have, and the least that the provider loads in.
pub const VERSION: u32 = 24;

type Unused = usize;
pub type Status = OrtStatusPtr;
/// An object that is only ever passed back.
pub type Opaque = *const c_void;

macro_rules! field {
    (($($argument:ty),*) $($result:ty)?) => { unsafe extern "system" fn($($argument),*) $(-> $result)? };
    () => { Unused };
}

/// Declares tables of functions, each after an optional run of 32-bit words.
macro_rules! tables {
    ($($name:ident [$($word:ident)*] { $($field:ident $(($($argument:ty),*) $(-> $result:ty)?)?;)* })*) => {
        $(#[repr(C)]
        pub struct $name { $(pub $word: u32,)* $(pub $field: field!($(($($argument),*) $($result)?)?),)* })*

        /// C expressions, and Rust's values for them.
        #[cfg(test)]
        fn layouts() -> Vec<(&'static str, usize)> {
            vec![$(
                (concat!("sizeof(", stringify!($name), ")"), size_of::<$name>()),
                $((concat!("offsetof(", stringify!($name), ", ", stringify!($field), ")"), std::mem::offset_of!($name, $field)),)*
            )*]
        }
    };
}

#[repr(C)]
pub struct OrtNodeFusionOptions {
    pub version: u32,
    pub drop_constant_initializers: bool,
}

pub type KernelCreate = unsafe extern "system" fn(*mut c_void, Opaque, *mut *mut OrtKernelImpl) -> Status;

tables! {
    OrtEpFactory [version] {
        GetName(Opaque) -> *const c_char;
        GetVendor(Opaque) -> *const c_char;
        GetSupportedDevices(*mut OrtEpFactory, *const *const OrtHardwareDevice, usize, *mut Opaque, usize, *mut usize) -> Status;
        CreateEp(*mut OrtEpFactory, Opaque, *const *const OrtKeyValuePairs, usize, *const OrtSessionOptions, Opaque, *mut *mut OrtEp) -> Status;
        ReleaseEp(Opaque, *mut OrtEp);
        GetVendorId(Opaque) -> u32;
        GetVersion(Opaque) -> *const c_char;
        ValidateCompiledModelCompatibilityInfo;
        CreateAllocator(*mut OrtEpFactory, *const OrtMemoryInfo, Opaque, *mut *mut OrtAllocator) -> Status;
        ReleaseAllocator(Opaque, *mut OrtAllocator);
        CreateDataTransfer(*mut OrtEpFactory, *mut *mut OrtDataTransferImpl) -> Status;
        IsStreamAware(Opaque) -> bool;
        CreateSyncStreamForDevice;
        GetHardwareDeviceIncompatibilityDetails;
        CreateExternalResourceImporterForDevice;
        GetNumCustomOpDomains;
        GetCustomOpDomains;
    }
    OrtEp [version] {
        GetName(Opaque) -> *const c_char;
        GetCapability(*mut OrtEp, *const OrtGraph, Opaque) -> Status;
        Compile(*mut OrtEp, *const *const OrtGraph, *const *const OrtNode, usize, *mut *mut OrtNodeComputeInfo, Opaque) -> Status;
        ReleaseNodeComputeInfos(Opaque, *mut *mut OrtNodeComputeInfo, usize);
        GetPreferredDataLayout;
        ShouldConvertDataLayoutForOp;
        SetDynamicOptions;
        OnRunStart;
        OnRunEnd;
        CreateAllocator;
        CreateSyncStreamForDevice;
        GetCompiledModelCompatibilityInfo;
        GetKernelRegistry(*mut OrtEp, *mut Opaque) -> Status;
        IsConcurrentRunSupported;
    }
    OrtNodeComputeInfo [version] {
        CreateState(Opaque, Opaque, *mut Opaque) -> Status;
        Compute(*mut OrtNodeComputeInfo, Opaque, *mut OrtKernelContext) -> Status;
        ReleaseState(Opaque, Opaque);
    }
    OrtDataTransferImpl [version] {
        Release(*mut OrtDataTransferImpl);
        CanCopy(*const OrtDataTransferImpl, Opaque, Opaque) -> bool;
        CopyTensors(*mut OrtDataTransferImpl, *const *const OrtValue, *const *const OrtValue, Opaque, usize) -> Status;
    }
    OrtKernelImpl [version flags] {
        Compute(*mut OrtKernelImpl, *mut OrtKernelContext) -> Status;
        Release(*mut OrtKernelImpl);
        PrePackWeight;
        SetSharedPrePackedWeight;
    }
    OrtEpApi [] {
        CreateEpDevice(*mut OrtEpFactory, *const OrtHardwareDevice, *const OrtKeyValuePairs, Opaque, *mut Opaque) -> Status;
        ReleaseEpDevice;
        EpGraphSupportInfo_AddNodesToFuse(Opaque, *const *const OrtNode, usize, *const OrtNodeFusionOptions) -> Status;
        EpGraphSupportInfo_AddSingleNode(Opaque, *const OrtNode) -> Status;
        NodeComputeContext_NodeName;
        EpDevice_AddAllocatorInfo(Opaque, *const OrtMemoryInfo) -> Status;
        MemoryInfo_GetMemoryDevice(*const OrtMemoryInfo) -> Opaque;
        Value_GetMemoryDevice(*const OrtValue) -> Opaque;
        MemoryDevice_AreEqual;
        MemoryDevice_GetDeviceType(Opaque) -> c_int;
        MemoryDevice_GetMemoryType;
        MemoryDevice_GetVendorId(Opaque) -> u32;
        MemoryDevice_GetDeviceId(Opaque) -> u32;
        SyncStream_GetImpl;
        SyncStream_GetSyncId;
        GetSyncIdForLastWaitOnSyncStream;
        CreateHardwareDevice(c_int, u32, u32, *const c_char, Opaque, *mut *const OrtHardwareDevice) -> Status;
        ReleaseHardwareDevice(*const OrtHardwareDevice);
        CreateKernelRegistry(*mut Opaque) -> Status;
        ReleaseKernelRegistry(Opaque);
        KernelRegistry_AddKernel(Opaque, Opaque, KernelCreate, Opaque) -> Status;
        CreateKernelDefBuilder(*mut Opaque) -> Status;
        ReleaseKernelDefBuilder(Opaque);
        KernelDefBuilder_SetOperatorType(Opaque, *const c_char) -> Status;
        KernelDefBuilder_SetDomain(Opaque, *const c_char) -> Status;
        KernelDefBuilder_SetSinceVersion(Opaque, c_int, c_int) -> Status;
        KernelDefBuilder_SetExecutionProvider(Opaque, *const c_char) -> Status;
        KernelDefBuilder_SetInputMemType(Opaque, usize, OrtMemType) -> Status;
        KernelDefBuilder_SetOutputMemType(Opaque, usize, OrtMemType) -> Status;
        KernelDefBuilder_AddTypeConstraint;
        KernelDefBuilder_AddInputOutputAliases;
        KernelDefBuilder_AddInputOutputMutableAliases;
        KernelDefBuilder_Build(Opaque, *mut Opaque) -> Status;
        ReleaseKernelDef(Opaque);
    }
}

#[test]
#[ignore = "it needs ONNX Runtime's headers, which scripts/test-ort fetches"]
fn the_layouts_are_those_of_the_official_headers() {
    // Only the start of ONNX Runtime's own table is declared.
    let facts = layouts().into_iter().filter(|(expression, _)| *expression != "sizeof(OrtEpApi)");
    let checks: String =
        facts.map(|(expression, value)| format!("static_assert({expression} == {value});\n")).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("#include <onnxruntime_c_api.h>\n#include <cstddef>\n{checks}")).unwrap();
    let mut compiler = std::process::Command::new("c++");
    compiler.args([
        "-std=c++17",
        "-fsyntax-only",
        "-x",
        "c++",
        "-I",
        &std::env::var("ONNXRUNTIME_INCLUDE").unwrap(),
    ]);
    assert!(compiler.arg(file.path()).status().unwrap().success());
}
