//! Sums across the GPUs of all ranks, through NCCL.

use std::ffi::{CStr, c_char, c_int, c_void};

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::CUstream;
use cudarc::nccl::sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclUniqueId};
use libloading::{Library, Symbol};

use super::driver::LIBRARY_REMEDY;
use super::{Gpu, Span};

/// cudarc looks only for `libnccl.so`, which comes with NCCL's headers and not with its runtime package.
pub(super) const LIBRARY: &str = "libnccl.so.2";
const SUCCESS: c_int = 0;

type AllReduce =
    unsafe extern "C" fn(*const c_void, *mut c_void, usize, ncclDataType_t, ncclRedOp_t, ncclComm_t, CUstream) -> c_int;

pub struct Nccl {
    pub gpu: &'static Gpu,
    library: &'static Library,
    communicator: ncclComm_t,
}

// SAFETY: one thread at a time uses the communicator, as the ranks' calls must come in one order anyway.
unsafe impl Send for Nccl {}
unsafe impl Sync for Nccl {}

impl Nccl {
    /// Joins the other ranks. `exchange` gets a new id on rank 0 and `None` on the others, and must return rank 0's id
    /// on all.
    pub fn join(
        gpu: &'static Gpu,
        rank: u32,
        count: u32,
        exchange: impl FnOnce(Option<Vec<u8>>) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        gpu.stream()?;
        // SAFETY: the functions have the signatures of nccl.h, and the library is never unloaded.
        unsafe {
            let library = Library::new(LIBRARY).with_context(|| format!("NCCL cannot be loaded; {LIBRARY_REMEDY}"))?;
            let mut nccl = Nccl { gpu, library: Box::leak(Box::new(library)), communicator: std::ptr::null_mut() };
            let mut id = ncclUniqueId { internal: [0; 128] };
            if rank == 0 {
                nccl.check(nccl.function::<unsafe extern "C" fn(*mut ncclUniqueId) -> c_int>("ncclGetUniqueId")?(
                    &mut id,
                ))?;
            }
            let shared = exchange((rank == 0).then(|| bytemuck::cast_slice(&id.internal).to_vec()))?;
            id.internal = bytemuck::cast_slice(&shared).try_into()?;
            type Init = unsafe extern "C" fn(*mut ncclComm_t, c_int, ncclUniqueId, c_int) -> c_int;
            let status =
                nccl.function::<Init>("ncclCommInitRank")?(&mut nccl.communicator, count as c_int, id, rank as c_int);
            nccl.check(status)?;
            Ok(nccl)
        }
    }

    /// Queues a sum over all ranks, which replaces `values`.
    pub fn sum(&self, values: Span<f32>) -> Result<()> {
        let (at, stream) = (values.address as *mut c_void, self.gpu.stream()?);
        let (kind, sum) = (ncclDataType_t::ncclFloat32, ncclRedOp_t::ncclSum);
        // SAFETY: a span lies inside its buffer, and the signature is that of nccl.h.
        unsafe {
            self.check(self.function::<AllReduce>("ncclAllReduce")?(
                at,
                at,
                values.len,
                kind,
                sum,
                self.communicator,
                stream,
            ))
        }
    }

    /// Closes the communicator. All ranks must call this.
    pub fn leave(self) -> Result<()> {
        self.gpu.wait()?;
        // SAFETY: no work is queued, and the signature is that of nccl.h.
        unsafe {
            self.check(self.function::<unsafe extern "C" fn(ncclComm_t) -> c_int>("ncclCommDestroy")?(
                self.communicator,
            ))
        }
    }

    unsafe fn function<F>(&self, name: &str) -> Result<Symbol<'static, F>> {
        // SAFETY: the caller vouches for the type.
        Ok(unsafe { self.library.get(name.as_bytes()) }?)
    }

    fn check(&self, status: c_int) -> Result<()> {
        // SAFETY: the signature is that of nccl.h, and the text is a static one.
        let describe = || unsafe {
            let text = self.function::<unsafe extern "C" fn(c_int) -> *const c_char>("ncclGetErrorString")?(status);
            anyhow::Ok(CStr::from_ptr(text).to_string_lossy())
        };
        ensure!(
            status == SUCCESS,
            "NCCL reports: {}; see the other ranks' errors, or set NCCL_DEBUG=WARN",
            describe()?
        );
        Ok(())
    }
}
