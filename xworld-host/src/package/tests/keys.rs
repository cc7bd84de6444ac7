use super::*;

/// The public half of the key whose secret is 32 bytes of 1, as `openssl pkey -pubout` prints it.
const OPENSSL_PUBLIC: &str = "-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAiojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=
-----END PUBLIC KEY-----
";

#[test]
fn a_private_key_is_saved_in_the_form_that_old_openssl_reads() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("key");
    key().save(&path).unwrap();
    // The header of PKCS#8 v1, which has no room for the public key.
    assert!(fs::read_to_string(&path).unwrap().contains("\nMC4CAQAwBQYDK2VwBCIEI"));
    assert_eq!(SigningKey::load(&path).unwrap().public_key().to_pem(), OPENSSL_PUBLIC);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    assert_refused!(SigningKey::generate().unwrap().save(&path), KeyError::Exists { .. });
    assert_eq!(SigningKey::load(&path).unwrap().public_key(), key().public_key());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_key_survives_an_editor_on_windows() {
    let pem = format!("\u{feff}{}\r\n", OPENSSL_PUBLIC.replace('\n', "\r\n"));
    assert_eq!(PublicKey::from_pem(&pem), Some(key().public_key()));
}
