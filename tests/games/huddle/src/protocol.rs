//! What `huddle` and its players send each other. The tests include this file by its path.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Count,
    /// Only the sender sees it, until they reveal it.
    Hide(String),
    Reveal,
    /// Does nothing, at any depth.
    Nest(Vec<Input>),
    /// Ends the match, with the sender's team as its winner.
    End,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub mode: String,
    /// As JSON.
    pub options: String,
    pub seats: Vec<SeatView>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeatView {
    pub id: String,
    pub team: u8,
    /// As JSON.
    pub payload: String,
    pub attributes: String,
    /// The saved count of matches, under the key "played", as the player brought it.
    pub played: u32,
    pub count: u32,
    pub hand: Option<String>,
    pub is_revealed: bool,
}
