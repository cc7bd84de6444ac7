//! The inside of a worker process.

use std::ffi::c_void;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use libloading::Library;
use memmap2::MmapRaw;
use xworld_shared::abi::{Bytes, Entry, Report};
use xworld_shared::{ABI_VERSION, codec};

use super::{LARGEST_KEPT_BUFFER_BYTES, WORKER_VARIABLE, progress_in};
use crate::os;

/// Runs before `main` in every program that links this crate, so that an embedding program and
/// `cargo test` can serve as workers with no set-up.
#[ctor::ctor(unsafe)]
fn become_a_worker_if_asked() {
    let Ok(settings) = std::env::var(WORKER_VARIABLE) else { return };
    let Some((Ok(memory_limit), entry)) =
        settings.split_once(' ').map(|(limit, entry)| (limit.parse(), entry))
    else {
        os::exit(2);
    };
    // The usual end is the host hanging up, which nobody is left to hear about.
    os::exit(i32::from(serve(memory_limit, entry).is_err()));
}

fn serve(memory_limit: u64, entry: &str) -> io::Result<()> {
    let os::Attached { channel, library, tables, progress } = os::attach(memory_limit)?;
    let progress = MmapRaw::map_raw(&progress)?;
    let module = open(&library, entry, &std::fs::read(tables)?);
    let mut reader = BufReader::with_capacity(32 << 10, &channel);
    let (mut batch, mut reply) = (Vec::new(), Vec::new());
    loop {
        let mut len = [0; 4];
        reader.read_exact(&mut len)?;
        batch.resize(u32::from_le_bytes(len) as usize, 0);
        reader.read_exact(&mut batch)?;
        reply.extend([0; 4]);
        match &module {
            Ok((entry, module)) => {
                let batch = Bytes { start: batch.as_ptr(), len: batch.len() };
                // SAFETY: `module` came from this entry's `open`, one thread makes the calls, and
                // the bytes returned are copied before the next.
                reply.extend_from_slice(unsafe {
                    let reports = (entry.call)(*module, batch, progress_in(&progress));
                    std::slice::from_raw_parts(reports.start, reports.len)
                });
            }
            Err(cause) => codec::append(&mut reply, &Report::Described(Err(cause.clone()))),
        }
        let len = reply.len() as u32 - 4;
        reply[..4].copy_from_slice(&len.to_le_bytes());
        (&channel).write_all(&reply)?;
        for buffer in [&mut batch, &mut reply] {
            buffer.clear();
            buffer.shrink_to(LARGEST_KEPT_BUFFER_BYTES);
        }
    }
}

fn open(path: &Path, symbol: &str, tables: &[u8]) -> Result<(&'static Entry, *mut c_void), String> {
    let explain = |error: libloading::Error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    };
    // SAFETY: running the library's code is what this process is for, and the host outlives any
    // harm that it does. The library is never closed, so the entry lasts.
    let entry = unsafe {
        let library = Library::new(path)
            .map_err(|error| format!("the library cannot be opened: {}", explain(error)))?;
        let library = Box::leak(Box::new(library));
        let function = library.get::<extern "C" fn() -> &'static Entry>(symbol).map_err(|_| {
            format!("the library does not export `{symbol}`, as `xworld::export!` would make it")
        })?;
        function()
    };
    if entry.abi_version != ABI_VERSION {
        let built = entry.abi_version;
        return Err(format!(
            "the library was built for ABI {built}, but this host runs ABI {ABI_VERSION}"
        ));
    }
    // SAFETY: the bytes outlast the call.
    Ok((entry, unsafe { (entry.open)(Bytes { start: tables.as_ptr(), len: tables.len() }) }))
}
