use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// The smallest manifest, with one field set.
fn parse_with(field: &str, value: Value) -> Result<Manifest, ManifestError> {
    let mut json =
        json!({"gameId": "duel", "version": 1, "serverAssembly": "duel", "serverEntryType": "e"});
    json[field] = value;
    Manifest::parse(json.to_string().as_bytes())
}

#[test]
fn a_bom_crlf_any_case_and_unknown_fields_are_read() {
    let json = "\u{feff}{\r\n\"GameID\": \"duel\",\r\n\"VERSION\": 3, \"serverassembly\": \"duel\",\
        \"ServerEntryType\": \"xworld_module\", \"WhenAbsent\": \"Forfeit\", \"later\": [1]}\r\n";
    let expected = Manifest {
        min_framework_version: "0.0.0".into(),
        abi_version: 1,
        when_absent: WhenAbsent::Forfeit,
        ..Manifest::new("duel", 3)
    };
    assert_eq!(Manifest::parse(json.as_bytes()).unwrap(), expected);
}

#[test]
fn the_ai_fallback_tells_absent_from_null() {
    let fallback = |field, value| parse_with(field, value).unwrap().ai_fallback_seconds;
    assert_eq!(fallback("other", Value::Null), Some(15));
    assert_eq!(fallback("aiFallbackSeconds", Value::Null), None);
    assert_eq!(fallback("aiFallbackSeconds", json!(0)), Some(0));
}

#[test]
fn each_error_names_its_field() {
    for name in ["gameId", "version", "serverAssembly", "serverEntryType"] {
        assert_refused!(parse_with(name, Value::Null), ManifestError::Missing { field } if field == name);
    }
    for (name, value) in [
        ("gameId", json!("")),
        ("gameId", json!("../duel")),
        ("version", json!(0)),
        ("version", json!(-1)),
        ("version", json!(1.5)),
        ("version", json!("1")),
        ("version", json!(1u64 << 32 | 1)),
        ("serverAssembly", json!("../duel.so")),
        ("serverEntryType", json!("")),
        ("minFrameworkVersion", json!("new")),
        ("playerCount", json!(0)),
        ("playerCount", json!(129)),
        ("tickRateHz", json!(121)),
        ("whenAbsent", json!("wait")),
        ("clientWasm", json!("server/duel.so")),
        ("icon", json!("client/../server/duel.so")),
    ] {
        assert_refused!(parse_with(name, value), ManifestError::Invalid { field, .. } if field == name);
    }
    assert_refused!(parse_with("GAMEID", json!("x")), ManifestError::Repeated { field: "gameId" });
    assert_refused!(Manifest::parse(b"[]"), ManifestError::Syntax(_));
}

proptest! {
    #[test]
    fn a_manifest_reads_back_as_it_was_written(
        version in 1..=u32::MAX,
        title: String,
        player_count in 1..=128u8,
        ai_fallback_seconds in prop::option::of(Manifest::WAITS_SECONDS),
        icon in prop::option::of("client/[x-z]{1,5}"),
    ) {
        let duel = Manifest::new("duel", version);
        let manifest = Manifest { title, player_count, ai_fallback_seconds, icon, ..duel };
        prop_assert_eq!(serde_json::from_str::<Manifest>(&manifest.to_json()).unwrap(), manifest);
    }
}
