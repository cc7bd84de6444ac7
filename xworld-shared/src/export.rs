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
///
/// [Tables](crate::tables) follow the type, each with the type of its rows. Players do not get the
/// second kind: `export!(MyGame, tables = [cards: Card], server_tables = [odds: Odds]);`.
#[macro_export]
macro_rules! export {
    (
        $game:ty
        $(, tables = [$($name:ident: $row:ty),* $(,)?])?
        $(, server_tables = [$($secret_name:ident: $secret_row:ty),* $(,)?])?
        $(,)?
    ) => {
        $crate::tables!(xworld_tables: $($($name: $row, false;)*)? $($($secret_name: $secret_row, true;)*)?);

        #[cfg(not(target_arch = "wasm32"))]
        const _: () = {
            unsafe extern "C" fn open(tables: $crate::abi::Bytes) -> *mut ::std::ffi::c_void {
                let module = $crate::module_of!($game).with_tables(xworld_tables());
                // SAFETY: a host passes bytes that are readable.
                unsafe { $crate::module::open(module, tables) }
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
                // So that a game with no tables has none of their code.
                const HAS_TABLES: bool = !<[&str]>::is_empty(&[$($(stringify!($name)),*)?]);
                if HAS_TABLES && $crate::client::browser::is_about_tables(op) {
                    return $crate::client::browser::call_tables(xworld_tables(), op);
                }
                $crate::client::browser::call::<<$game as $crate::export::Exported<_>>::Types>(
                    op, now_ms, number,
                )
            }
        };
    };
}

/// Makes each type a [`Row`](crate::Row), and a function that gives all their tables.
#[doc(hidden)]
#[macro_export]
macro_rules! tables {
    ($all:ident: $($name:ident: $row:ty, $is_server_only:expr;)*) => {
        #[allow(dead_code)]
        fn $all() -> $crate::tables::Tables {
            $(
                #[allow(non_upper_case_globals)]
                static $name: $crate::tables::Table<$row> =
                    $crate::tables::Table::new(stringify!($name), $is_server_only, $all);

                #[allow(non_local_definitions)]
                impl $crate::Row for $row {
                    fn table() -> &'static $crate::tables::Table<Self> {
                        &$name
                    }
                }
            )*
            static ALL: $crate::tables::Tables = &[$(&$name),*];
            ALL
        }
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
