//! Loading the plugin, and what it answers without a context.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::sync::Arc;

use super::tables::{self, Table};
use crate::abi::{self, Versioned};
use crate::{Descriptor, DeviceKind, Error, Operator, Result, Slot, Status, Type};

/// A loaded plugin. Clones share it.
#[derive(Clone)]
pub struct Plugin {
    table: Arc<abi::Plugin>,
    _library: Option<Arc<libloading::Library>>,
}

/// An entry of the operator registry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorInfo {
    /// The types that the input may have.
    pub types: Vec<Type>,
    /// The slots that may have a view.
    pub slots: Vec<Slot>,
    /// The descriptor flags that it takes.
    pub flags: u32,
}

/// A set of `abi::VKR_FEATURE` bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(pub u32);

impl Features {
    /// Whether all of `bits` are in the set.
    pub fn has(self, bits: u32) -> bool {
        self.0 & bits == bits
    }
}

/// A device. The fields are those of [`abi::DeviceInfo`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Device {
    pub kind: DeviceKind,
    pub features: Features,
    pub subgroup_size: u32,
    pub memory: u64,
    pub name: String,
    pub selector: String,
    pub largest_buffer: u64,
    /// Whether `flags` has [`abi::VKR_DEVICE_DISCRETE`].
    pub is_discrete: bool,
}

impl From<&abi::DeviceInfo> for Device {
    fn from(info: &abi::DeviceInfo) -> Self {
        let text = |characters: &[c_char]| {
            let bytes: Vec<u8> = characters.iter().map(|&c| c as u8).take_while(|&c| c != 0).collect();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Self {
            kind: DeviceKind::from_repr(info.kind).unwrap_or(DeviceKind::Software),
            features: Features(info.features),
            subgroup_size: info.subgroup_size,
            memory: info.memory,
            name: text(&info.name),
            selector: text(&info.selector),
            largest_buffer: info.largest_buffer,
            is_discrete: info.flags & abi::VKR_DEVICE_DISCRETE != 0,
        }
    }
}

impl Plugin {
    /// Loads a dynamic library.
    ///
    /// # Safety
    /// Loading runs the library's code, and its `vkreduce_plugin_entry`, if it has one, must keep to the ABI.
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let failed = |error| Error::invalid(format!("cannot load the plugin {}: {error}", path.display()));
        // SAFETY: by the caller's promise. The table is used only while the library is held.
        unsafe {
            let library = libloading::Library::new(path).map_err(failed)?;
            let entry = *library.get::<abi::Entry>(b"vkreduce_plugin_entry\0").map_err(failed)?;
            Ok(Self { _library: Some(Arc::new(library)), ..Self::from_entry(entry)? })
        }
    }

    /// Takes a plugin that is linked in.
    ///
    /// # Safety
    /// `entry` keeps to the ABI.
    pub unsafe fn from_entry(entry: abi::Entry) -> Result<Self> {
        // SAFETY: every version of the table begins with its size and its version; the rest is read after those.
        unsafe {
            let table = entry();
            let Some(&[size, abi::VKR_ABI_VERSION]) = table.cast::<[u32; 2]>().as_ref() else {
                return Err(Error::new(
                    Status::WrongVersion,
                    format!("the plugin does not have version {} of the ABI", abi::VKR_ABI_VERSION),
                ));
            };
            let table = Table::copy_of(table).ok_or_else(|| {
                let least = abi::Plugin::LEAST;
                Error::new(
                    Status::WrongVersion,
                    format!("the plugin's table has {size} bytes: the least is {least}"),
                )
            })?;
            Ok(Self { table: Arc::new(table), _library: None })
        }
    }

    /// The C function table. Its `size` is the plugin's own: a call past that fails with [`Status::Unsupported`].
    pub fn table(&self) -> &abi::Plugin {
        &self.table
    }

    /// What the registry says of an operator.
    pub fn operator_info(&self, operator: Operator) -> Result<OperatorInfo> {
        let mut info = abi::OperatorInfo::blank();
        // SAFETY: `info` is a sized struct.
        self.check(unsafe { (self.table.operator_info)(operator as u32, &mut info) })?;
        Ok(OperatorInfo {
            types: Type::ALL.iter().copied().filter(|&dtype| info.types >> dtype as u32 & 1 != 0).collect(),
            slots: Slot::ALL.iter().copied().filter(|&slot| info.slots >> slot as u32 & 1 != 0).collect(),
            flags: info.flags,
        })
    }

    /// Checks a descriptor without regard to any device.
    pub fn supports(&self, descriptor: &Descriptor) -> Result<()> {
        // SAFETY: the descriptor is lent for the call, and the context may be null.
        descriptor.lend(|raw| self.check(unsafe { (self.table.supports)(std::ptr::null(), raw) }))
    }

    /// The devices that the plugin could take for its own.
    pub fn devices(&self) -> Result<Vec<Device>> {
        unsafe extern "C" fn visit(user: *mut c_void, info: *const abi::DeviceInfo) {
            // SAFETY: `user` is the vector below, and the plugin lends as many bytes of `info` as that states.
            unsafe { (*user.cast::<Vec<Device>>()).push(Device::from(&abi::known_fields(info))) }
        }
        let mut devices = Vec::<Device>::new();
        // SAFETY: `devices` outlives the call.
        self.check(unsafe { (self.table.list_devices)(Some(visit), (&raw mut devices).cast()) })?;
        Ok(devices)
    }

    pub(super) fn check(&self, status: Status) -> Result<()> {
        if status == Status::Ok {
            return Ok(());
        }
        if tables::take_stand_in_failure() && status == Status::Unsupported {
            // SAFETY: the version is a static string.
            let version = unsafe { CStr::from_ptr(self.table.version) }.to_string_lossy();
            return Err(Error::unsupported(format!(
                "the plugin, of release {version}, is too old for this call"
            )));
        }
        // SAFETY: the message is valid until the next failure on this thread.
        Err(Error::new(status, unsafe { CStr::from_ptr((self.table.last_error)()) }.to_string_lossy()))
    }

    pub(super) fn runtime(&self) -> Result<abi::Runtime> {
        // SAFETY: that name stands for that table.
        unsafe { self.extension(abi::VKR_EXTENSION_RUNTIME) }
    }

    pub(super) fn draft(&self) -> Result<abi::Draft> {
        // SAFETY: that name stands for that table.
        unsafe { self.extension(abi::VKR_EXTENSION_DRAFT) }
    }

    /// # Safety
    /// `T` is the table that `name` stands for.
    pub(super) unsafe fn extension<T: Table>(&self, name: &CStr) -> Result<T> {
        // SAFETY: the name is a C string.
        let table = unsafe { (self.table.extension)(name.as_ptr()) };
        if table.is_null() {
            return Err(Error::unsupported(format!("the plugin lacks the extension {name:?}")));
        }
        // SAFETY: by the caller's promise.
        unsafe { T::copy_of(table.cast()) }.ok_or_else(|| {
            Error::unsupported(format!(
                "the plugin's table for {name:?} is too short: the least is {} bytes",
                T::LEAST
            ))
        })
    }
}
