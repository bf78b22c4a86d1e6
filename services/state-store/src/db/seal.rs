//! Encryption at rest, and the digests that stand in for long or private keys.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{digest::SHA256, hkdf};
use tonic::Status;

/// AES-256-GCM-SIV, which stays safe with random nonces however many values are sealed.
/// A sealed value is the ciphertext, the tag and the nonce.
pub struct Sealer(LessSafeKey);

impl Sealer {
    pub fn new(secret: &[u8]) -> Self {
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, b"trawl").extract(secret);
        let key = secret.expand(&[b"state-store"], &AES_256_GCM_SIV).expect("one key is within HKDF's output limit");
        Self(LessSafeKey::new(UnboundKey::from(key)))
    }

    pub fn seal(&self, mut value: Vec<u8>) -> Vec<u8> {
        let nonce = random::<NONCE_LEN>();
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut value)
            .expect("values are far below the cipher's size limit");
        value.extend(nonce);
        value
    }

    pub fn unseal(&self, mut sealed: Vec<u8>) -> Result<Vec<u8>, Status> {
        let damaged = || Status::data_loss("a sealed value in the database is damaged");
        let (body, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>().ok_or_else(damaged)?;
        let opened = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), body);
        let length = opened.map_err(|_| damaged())?.len();
        sealed.truncate(length);
        Ok(sealed)
    }
}

/// Bytes from the system's generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

/// The first 128 bits of SHA-256.
pub fn digest(value: impl AsRef<[u8]>) -> Vec<u8> {
    aws_lc_rs::digest::digest(&SHA256, value.as_ref()).as_ref()[..16].to_vec()
}
