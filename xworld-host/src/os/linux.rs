//! What is particular to Linux. `portable.rs` has the same items for other systems.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Resource, Rlimit};
use xworld_shared::abi::Progress;

use crate::worker::watch::{Activity, State};

pub type Channel = mio::net::UnixStream;

/// A library's verified bytes, sealed so that nothing can change them.
pub struct Image {
    library: File,
    tables: File,
}

impl Image {
    pub fn new(library: &[u8], tables: &[u8]) -> io::Result<Image> {
        let sealed = |name, bytes| -> io::Result<File> {
            let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
            let mut file = File::from(rustix::fs::memfd_create(name, flags)?);
            file.write_all(bytes)?;
            let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
            rustix::fs::fcntl_add_seals(&file, seals)?;
            Ok(file)
        };
        Ok(Image {
            library: sealed("xworld-game", library)?,
            tables: sealed("xworld-tables", tables)?,
        })
    }
}

/// Unlike `current_exe`, this still works once an upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub struct Spawned {
    pub child: Child,
    pub channel: Channel,
    pub progress: File,
}

pub fn spawn(mut command: Command, image: &Image) -> io::Result<Spawned> {
    let progress = File::from(rustix::fs::memfd_create("xworld-progress", MemfdFlags::CLOEXEC)?);
    progress.set_len(size_of::<Progress>() as u64)?;
    let (ours, theirs) = UnixStream::pair()?;

    // Files go through the socket because `pre_exec` would make each spawn copy the host's pages.
    let files = [image.library.as_fd(), image.tables.as_fd(), progress.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(&ours, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    ours.set_nonblocking(true)?;

    // In a group of its own, a worker does not get the terminal's Ctrl-C.
    let child =
        command.arg0("xworld-worker").stdin(OwnedFd::from(theirs)).process_group(0).spawn()?;
    Ok(Spawned { child, channel: Channel::from_std(ours), progress })
}

pub struct Attached {
    pub channel: UnixStream,
    pub library: PathBuf,
    pub tables: PathBuf,
    pub progress: File,
}

/// In a worker: takes up what the host passed, and sets the process's limits.
pub fn attach(memory_limit: u64) -> io::Result<Attached> {
    // SAFETY: nothing in this process holds a descriptor past the first three yet, the signals get
    // no handler, and the name is a C string.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        // A service manager signals every process, and the host needs its workers to save rooms.
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGPIPE, libc::SIGTTOU] {
            libc::signal(signal, libc::SIG_IGN);
        }
        libc::prctl(libc::PR_SET_NAME, c"xworld-worker".as_ptr());
    }
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        &channel,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let Some(RecvAncillaryMessage::ScmRights(files)) = control.drain().next() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let [library, tables, progress] =
        Vec::from_iter(files).try_into().or(Err(io::ErrorKind::InvalidData))?;

    // A core size of 1 also stops dumps through a pipe, which would hold up the other rooms.
    for (resource, limit) in [(Resource::Data, memory_limit), (Resource::Core, 1)] {
        let limit =
            Some(limit.min(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    exit_with_the_host(channel.try_clone()?)?;
    let [library, tables] =
        [library, tables].map(|file| format!("/proc/self/fd/{}", file.into_raw_fd()).into());
    Ok(Attached { channel, library, tables, progress: progress.into() })
}

/// A worker in an endless loop would never see its socket close.
fn exit_with_the_host(channel: UnixStream) -> io::Result<()> {
    let watch = move || {
        let hang_up = || rustix::event::poll(&mut [PollFd::new(&channel, PollFlags::RDHUP)], None);
        while hang_up() == Err(rustix::io::Errno::INTR) {}
        exit(0)
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(watch).map(drop)
}

/// Ends a worker without running exit handlers, which belong to a program that never started.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

pub fn activity(child: &Child) -> Option<Activity> {
    let stat = std::fs::read_to_string(format!("/proc/{0}/task/{0}/stat", child.id())).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let state = match fields.next()? {
        "S" => State::Asleep,
        "T" | "t" => State::Frozen,
        _ => State::Working,
    };
    // User and system time, in hundredths of a second.
    let ticks: u64 = fields.skip(10).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
    Some(Activity { cpu: Duration::from_millis(ticks * 10), state })
}

/// Whether the game can have done this, and what it was.
pub fn explain_exit(status: ExitStatus) -> (bool, String) {
    match status.signal() {
        Some(libc::SIGSEGV | libc::SIGBUS) => {
            (true, "crashed with a stack overflow or a bad pointer".into())
        }
        Some(libc::SIGABRT) => (true, "aborted or ran out of memory".into()),
        Some(libc::SIGILL | libc::SIGFPE | libc::SIGTRAP | libc::SIGSYS) => {
            (true, format!("crashed ({status})"))
        }
        Some(_) => (false, format!("was killed ({status})")),
        None => (true, format!("ended its process ({status})")),
    }
}

/// The bytes that can still be written on the disk that holds `file`.
pub fn free_bytes(file: &File) -> io::Result<u64> {
    let disk = rustix::fs::fstatvfs(file.as_fd())?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Whether new data raises an event even if no read has come up empty since the last.
#[cfg(feature = "server")]
pub const SHORT_READ_DRAINS: bool = true;

/// Makes the kernel take little of what it cannot send yet. Otherwise it would hide megabytes of
/// stale updates, which a slow client must then read before a fresh snapshot.
#[cfg(feature = "server")]
pub fn limit_unsent(socket: &std::net::TcpStream) -> io::Result<()> {
    socket2::SockRef::from(socket).set_tcp_notsent_lowat(16 << 10)
}

/// The bare system call. glibc's own is a cancellation point, which adds two atomic operations.
#[cfg(feature = "server")]
pub fn receive(socket: &mio::net::TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, buffer, RecvFlags::empty())?.0)
}

/// As [`receive`].
#[cfg(feature = "server")]
pub fn send(socket: &mio::net::TcpStream, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::net::send(socket, bytes, SendFlags::NOSIGNAL)?)
}

/// Wakes a poll at a set time. The poll's own timeout is rounded up to a millisecond, and would
/// program the processor's timer anew for each of a slot's three waits.
#[cfg(feature = "server")]
pub struct Alarm(OwnedFd);

#[cfg(feature = "server")]
impl Alarm {
    pub fn new(registry: &mio::Registry, token: mio::Token) -> io::Result<Alarm> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let number = std::os::fd::AsRawFd::as_raw_fd(&timer);
        registry.register(&mut mio::unix::SourceFd(&number), token, mio::Interest::READABLE)?;
        Ok(Alarm(timer))
    }

    /// Says whether it will go off after `delay`, which must not be zero.
    pub fn set(&self, delay: Duration) -> bool {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};
        let once = |it_value| Itimerspec { it_interval: Default::default(), it_value };
        let time = delay.try_into().map(once);
        time.is_ok_and(|time| timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &time).is_ok())
    }
}
