//! Tables, from files as people and spreadsheets save them.

use std::collections::BTreeMap;

use xworld_shared::prelude::*;
use xworld_shared::tables::{self, Compiled, files};

use crate::support::cli::Cli;
use crate::support::workbook::workbook;

#[derive(Debug, Serialize, Deserialize)]
struct Card {
    id: Id<Card>,
    name: String,
    mana_cost: u32,
    chance: f64,
    rare: bool,
    effects: Vec<Effect>,
    upgrade: Option<Id<Card>>,
    #[serde(default = "one")]
    copies: u8,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Effect {
    DrawCard,
    Hit(i8),
    Move { x: i8, y: i8 },
}

#[derive(Debug, Serialize, Deserialize)]
struct Deck {
    cards: Vec<(Id<Card>, u8)>,
    odds: BTreeMap<String, f32>,
    curve: Vec<f32>,
}

fn one() -> u8 {
    1
}

xworld_shared::tables!(all: cards: Card, false; decks: Deck, true;);

const CARDS: &str = "id,name,mana_cost,chance,rare,effects,upgrade,copies
1001,火球,1200,0.15,true,\"Hit(-3), DrawCard\",b,
b,\"Two, \"\"quoted\"\"\",0,1.5,false,\"Move(1, 2)\",,4
";
const DECKS: &str = "cards,odds,curve\n1001:2 | b:1,a: 0.5; b: 25%,[1|2.5]\n";

fn compile(files: &[(&str, &[u8])]) -> Result<Compiled, String> {
    let cli = Cli::new();
    cli.write("tables/decks.csv", DECKS);
    files.iter().for_each(|(name, bytes)| cli.write(&format!("tables/{name}"), bytes));
    tables::compile(all(), &files::read(&cli.path(""), &tables::headings(all()))?.sheets)
}

fn compile_cards(text: impl AsRef<[u8]>) -> Result<Compiled, String> {
    compile(&[("cards.csv", text.as_ref())])
}

#[test]
fn cells_become_values_and_ids_lead_to_rows() {
    let Compiled { for_everyone, for_the_server } = compile_cards(CARDS).unwrap();
    tables::install(all(), &[for_everyone, for_the_server].concat()).unwrap();
    let (first, deck) = (Card::find("1001").unwrap(), &Deck::rows()[0]);
    assert_eq!(
        (&*first.name, first.mana_cost, first.chance, first.rare, first.copies),
        ("火球", 1200, 0.15, true, 1)
    );
    assert_eq!(first.effects, [Effect::Hit(-3), Effect::DrawCard]);
    let second = first.upgrade.unwrap();
    assert_eq!((&*second.name, second.upgrade, second.copies), ("Two, \"quoted\"", None, 4));
    assert_eq!(second.effects, [Effect::Move { x: 1, y: 2 }]);
    assert_eq!(deck.cards, [(first.id, 2), (second, 1)]);
    assert_eq!((deck.odds["b"], &*deck.curve), (0.25, &[1.0, 2.5][..]));
    assert!(Card::find("c").is_none() && serde_json::from_str::<Id<Card>>("\"c\"").is_err());
}

#[test]
fn files_as_they_are_saved_give_the_same_rows() {
    let clean = compile_cards(CARDS).unwrap();
    let (header, rows) = CARDS.split_once('\n').unwrap();
    let german = "sep=;\nID;Name;Mana Cost;Chance;Rare;Effects;Upgrade;Copies;Notes
1001;火球;1 200;15 %;YES;\"hit(−3); draw card\";b;;too strong?
b;\"Two, \"\"quoted\"\"\";0,00;1,5;0;move(1|2);;4;";
    let utf16 = format!("\u{feff}{CARDS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        format!("\u{feff}{}", CARDS.replace('\n', "\r\n")).into_bytes(),
        CARDS.replace('\n', "\r").into(),
        format!("Cards, by id,,\n\n{header},,\n# starter set\n,,,,\n\n{rows}{header}\n//c,old\n")
            .into(),
        CARDS
            .replace("1200,0.15,true", " \"1,200\" , 15% ,TRUE")
            .replace(" \"1,200\" ", "\"1,200.0\"")
            .into(),
        german.into(),
        german.replace("15 %", "0.15").replace("1,5", "1.500").replace(";4;", ";４;").into(),
        utf16,
    ] {
        assert_eq!(compile_cards(&text).as_ref(), Ok(&clean), "{}", String::from_utf8_lossy(&text));
    }

    let sheet = "\tAll cards\n\n\tid\tname\tmana cost\tchance\trare\teffects\tupgrade\tcopies
\t1001\t火球\t<f>12*100</f><v>1200</v>\t0.15000000000000002\ttrue\tHit(-3), DrawCard\tb\t\t\ta note
\t//old\tCut\t1\t1\ttrue
#\tolder\tCut\t1\t1\ttrue
\tb\tTwo, \"quoted\"\t0\t1.5\tfalse\tMove(1, 2)\t\t4";
    for (name, sheet_name) in [("Cards.XLSX", "Sheet1"), ("balance.xlsx", "CARDS")] {
        let book = workbook(&[("Read me", "Ask before changing a name"), (sheet_name, sheet)]);
        assert_eq!(
            compile(&[(name, &book), ("~$balance.xlsx", b"a lock")]).as_ref(),
            Ok(&clean),
            "{name}"
        );
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (from, to, said) in [
        (
            "1200",
            "-1",
            "`tables/cards.csv`, row 2, column C: for `mana_cost`, `-1` is not a whole number from 0 to",
        ),
        (
            "\nb,\"Two, \"\"quoted\"\"\",0",
            "\n\n\nb,\"Two\nlines\",",
            "row 5, column C: for `mana_cost`, a value is needed",
        ),
        ("0.15", "\"0,15\"", "column D: for `chance`, `0,15` is not a number"),
        ("0.15", "NaN", "`NaN` is not a number"),
        ("火球", "#REF!", "`#REF!` is a formula's error"),
        ("DrawCard", "Draw", "`Draw` is none of `DrawCard`, `Hit`, `Move`"),
        ("Move(1, 2)", "Move(1)", "`1` is not 2 values"),
        (",b,", ",c,", "row 2, column G: for `upgrade`, `cards` has no row `c`"),
        ("\nb,", "\n1001,", "row 3, column A: row 2 has the id `1001` too"),
        ("\nb,", "\n,", "`tables/decks.csv`, row 2, column A: for `cards`, `cards` has no row `b`"),
        ("copies", "copys", "row 1, column H: `copys` is no field, and `copies` has no column"),
        ("copies", "Name", "`name` has two columns"),
        ("rare", "# rare", "row 1: `rare` has no column"),
        ("1200", "1,200", "row 2, column I: it has no heading"),
        ("1200", "25.000", "`25.000` is ambiguous"),
        ("DrawCard", "DrawCard+", "`DrawCard+` is none of"),
        ("火球", "#ERROR!", "`#ERROR!` is a formula's error"),
        ("Hit(-3), DrawCard\"", "Hit(-3)", "a quote in row 2 is never closed"),
        (",4", ",4,5", "row 3, column I: it has no heading"),
        ("2)\"", "2)\n", "a quote in row 3 is never closed"),
        (CARDS, "", "no row names the columns `id`, `name`"),
    ] {
        let error = compile_cards(CARDS.replace(from, to)).unwrap_err();
        assert!(error.contains(said), "{said}: {error}");
    }

    let semicolons =
        |cost| format!("id;name;mana_cost;chance;rare;effects\nb;B;{cost};1;no;\n1001;;1;1;no;");
    let book = |cost| workbook(&[("cards", &semicolons(cost).replace(';', "\t"))]);
    let curve = b"cards;odds;curve\n;;1,5";
    for (files, said) in [
        (&[("cards.csv", semicolons("1.000").as_bytes())][..], "`1.000` is ambiguous"),
        (&[("cards.csv", semicolons("1,000").as_bytes())], "`1,000` is ambiguous"),
        (&[("cards.csv", CARDS.as_bytes()), ("decks.csv", curve)], "`1,5` is ambiguous"),
        (
            &[("cards.csv", CARDS.as_bytes()), ("decks.csv", b"cards,odds,curve\n,,\"1,000\"")],
            "`1,000` is ambiguous",
        ),
        (&[("cards.csv", b"id,name\na,\xbb\xf0")], "save it as \"CSV UTF-8\""),
        (&[("a.xlsx", &book("1.5"))], "`tables/a.xlsx`, sheet `cards`, row 2, column C: "),
        (&[("a.xlsx", &book("<f>A9</f>"))], "its formula has no result yet"),
        (&[("a.xlsx", &book("<v>#DIV/0!</v>"))], "`#DIV/0!` is a formula's error"),
        (&[("a.xlsx", &book("1")), ("cards.csv", CARDS.as_bytes())], "is both"),
        (&[("cards.xlsx", CARDS.as_bytes())], "`tables/cards.xlsx`: "),
        (&[("cards.ods", b"")], "the table `cards` needs `tables/cards.csv`"),
    ] {
        let error = compile(files).unwrap_err();
        assert!(error.contains(said), "{said}: {error}");
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let pieces = [
        "\"", ",", ";", "\n", "(", ")", "[", "]", ":", "|", "#", "%", "，", "：", "-", ".", "\0",
        "",
    ];
    let refused = (0..500).filter(|seed| {
        let (mut rng, mut text) = (Rng::from_number(*seed), String::from(CARDS));
        for _ in 0..3 {
            let at = text.floor_char_boundary(rng.range(0..text.len()));
            text.replace_range(
                at..text.ceil_char_boundary(at + rng.range(0..3)),
                rng.pick(&pieces).unwrap(),
            );
        }
        compile_cards(text).is_err()
    });
    assert!((250..500).contains(&refused.count()));
}
