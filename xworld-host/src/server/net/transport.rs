//! The bytes under a player's WebSocket, read and written without blocking from any thread.

use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use mio::net::TcpStream;
use mio::{Interest, Token};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::os;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send {}

impl<S: AsyncRead + AsyncWrite + Send> Stream for S {}

pub(crate) enum Transport {
    Plain(Tcp),
    #[cfg(feature = "tls")]
    Tls(Tcp, Box<rustls::ServerConnection>),
    /// Under someone else's HTTP server, whose runtime still drives the socket.
    Boxed(Pin<Box<dyn Stream>>, Waker),
}

pub(crate) struct Tcp {
    stream: TcpStream,
    /// Set by a short read, which saves the call that would only say that there is no more.
    drained: bool,
    /// A hang-up that came with the last data raises no event of its own, so read on to it.
    to_the_end: bool,
}

impl Tcp {
    pub fn new(stream: tokio::net::TcpStream) -> io::Result<Tcp> {
        let stream = stream.into_std()?;
        os::limit_unsent(&stream)?;
        Ok(Tcp { stream: TcpStream::from_std(stream), drained: false, to_the_end: false })
    }
}

impl Read for Tcp {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.drained {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = os::receive(&self.stream, buffer)?;
        self.drained = count < buffer.len() && !self.to_the_end;
        Ok(count)
    }
}

impl Transport {
    fn tcp(&mut self) -> Option<&mut Tcp> {
        match self {
            Transport::Plain(tcp) => Some(tcp),
            #[cfg(feature = "tls")]
            Transport::Tls(tcp, _) => Some(tcp),
            Transport::Boxed(..) => None,
        }
    }

    /// Makes `token` ready whenever there is something to read or room to write again.
    pub fn listen(
        &mut self,
        registry: &mio::Registry,
        token: Token,
        waker: impl FnOnce() -> Waker,
    ) -> io::Result<()> {
        if let Transport::Boxed(_, own) = self {
            *own = waker();
        }
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.tcp().map_or(Ok(()), |tcp| registry.register(&mut tcp.stream, token, interest))
    }

    pub fn stop_listening(&mut self, registry: &mio::Registry) {
        if let Transport::Boxed(_, own) = self {
            *own = Waker::noop().clone();
        }
        self.tcp().map(|tcp| registry.deregister(&mut tcp.stream));
    }

    /// More may have arrived since the last read.
    pub fn expect_data(&mut self, hung_up: bool) {
        if let Some(tcp) = self.tcp() {
            (tcp.drained, tcp.to_the_end) = (false, hung_up || !os::SHORT_READ_DRAINS);
        }
    }

    pub fn close_for_writing(&mut self) {
        #[cfg(feature = "tls")]
        if let Transport::Tls(_, tls) = self {
            tls.send_close_notify();
            self.flush().ok();
        }
        self.tcp().map(|tcp| tcp.stream.shutdown(std::net::Shutdown::Write));
    }
}

fn ready<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Transport::Plain(tcp) => tcp.read(buffer),
            #[cfg(feature = "tls")]
            Transport::Tls(tcp, tls) => loop {
                match tls.reader().read(buffer) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    result => return result,
                }
                tls.read_tls(tcp)?;
                tls.process_new_packets().map_err(io::Error::other)?;
            },
            Transport::Boxed(stream, waker) => {
                let mut buffer = ReadBuf::new(buffer);
                ready(stream.as_mut().poll_read(&mut Context::from_waker(waker), &mut buffer))?;
                Ok(buffer.filled().len())
            }
        }
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Transport::Plain(tcp) => os::send(&tcp.stream, bytes),
            #[cfg(feature = "tls")]
            Transport::Tls(tcp, tls) => {
                send_encrypted(tls, tcp)?;
                tls.writer().write(bytes)
            }
            Transport::Boxed(stream, waker) => {
                ready(stream.as_mut().poll_write(&mut Context::from_waker(waker), bytes))
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Transport::Plain(_) => Ok(()),
            #[cfg(feature = "tls")]
            Transport::Tls(tcp, tls) => send_encrypted(tls, tcp),
            Transport::Boxed(stream, waker) => {
                ready(stream.as_mut().poll_flush(&mut Context::from_waker(waker)))
            }
        }
    }
}

#[cfg(feature = "tls")]
fn send_encrypted(tls: &mut rustls::ServerConnection, tcp: &mut Tcp) -> io::Result<()> {
    while tls.wants_write() {
        tls.write_tls(&mut tcp.stream)?;
    }
    Ok(())
}
