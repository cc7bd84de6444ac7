//! What [`export!`](crate::export!) expands to.

use crate::abi::AiSupport;
use crate::client::browser::{Typed, Types, Untyped};
use crate::game::GameRoom;
use crate::module::Ai;
use crate::{Bot, Game, ServerRoom};
use std::marker::PhantomData;

/// Makes a crate into a game: `xworld::export!(MyGame);`, once, for a type that implements
/// [`Game`] or [`ServerRoom`]. Its [`Bot`] is included if it has one.
///
/// Built for a server, the crate then exports its rooms. Built for wasm, it exports the client,
/// and whatever only the rooms use is left out.
#[macro_export]
macro_rules! export {
    ($game:ty) => {
        #[cfg(not(target_arch = "wasm32"))]
        const _: () = {
            extern "C" fn open() -> *mut ::std::ffi::c_void {
                $crate::module::open($crate::module_of!($game))
            }

            #[unsafe(no_mangle)]
            extern "C" fn xworld_module() -> &'static $crate::abi::Entry {
                &$crate::abi::Entry {
                    abi_version: $crate::ABI_VERSION,
                    open,
                    call: $crate::module::call::<<$game as $crate::export::Exported<_>>::Room>,
                }
            }
        };

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn xworld_argument(len: usize) -> *mut u8 {
                $crate::client::browser::argument(len)
            }

            #[unsafe(no_mangle)]
            extern "C" fn xworld_call(op: u32, now_ms: f64, number: u32) -> *const u8 {
                $crate::client::browser::call::<<$game as $crate::export::Exported<_>>::Types>(
                    op, now_ms, number,
                )
            }
        };
    };
}

/// The [`Module`](crate::module::Module) that runs a game's rooms.
#[doc(hidden)]
#[macro_export]
macro_rules! module_of {
    ($game:ty) => {{
        #[allow(unused_imports)]
        use $crate::export::{WithBot as _, WithoutBot as _};
        $crate::module::Module::<<$game as $crate::export::Exported<_>>::Room>::new(
            (&$crate::export::Probe::<$game>::NEW).ai(),
            <$game as $crate::export::Exported<_>>::WITHOUT_BOT,
        )
    }};
}

/// Either kind of game. The compiler infers `Kind`, which keeps the two blanket impls apart.
pub trait Exported<Kind> {
    type Room: ServerRoom;
    type Types: Types;
    const WITHOUT_BOT: AiSupport;
}

pub struct IsGame;
pub struct IsRoom;

impl<G: Game> Exported<IsGame> for G {
    type Room = GameRoom<G>;
    type Types = Typed<G>;
    const WITHOUT_BOT: AiSupport = AiSupport::Missing;
}

impl<R: ServerRoom> Exported<IsRoom> for R {
    type Room = R;
    type Types = Untyped;
    const WITHOUT_BOT: AiSupport = AiSupport::OwnMessages;
}

/// Finds whether `T` is a [`Bot`]: method lookup tries `WithBot` first, as it needs one `&` less.
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    pub const NEW: Self = Probe(PhantomData);
}

pub trait WithBot {
    fn ai(&self) -> Option<Ai>;
}

impl<B: Bot> WithBot for Probe<B> {
    fn ai(&self) -> Option<Ai> {
        Some(Ai::of::<B>())
    }
}

pub trait WithoutBot {
    fn ai(&self) -> Option<Ai> {
        None
    }
}

impl<T> WithoutBot for &Probe<T> {}
