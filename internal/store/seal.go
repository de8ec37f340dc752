package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
)

// The first byte of a record says what follows it.
const (
	formatV1    = 1    // a 12-byte nonce, the AES-256-GCM ciphertext and its tag
	formatLease = 0xff // the holder's random id
)

// derive makes independent secrets from fp, one for each label. The inputs have a fixed length and fp is
// itself a hash, so one block of SHA-256 is enough.
func derive(label string, fp Fingerprint) [sha256.Size]byte {
	var input [16 + len(fp)]byte
	copy(input[:16], label)
	copy(input[16:], fp[:])
	return sha256.Sum256(input[:])
}

func keyOf(fp Fingerprint) key {
	sum := derive("pleat key", fp)
	return key(sum[:len(key{})])
}

func cipherOf(fp Fingerprint) cipher.AEAD {
	secret := derive("pleat seal", fp)
	// Neither call can fail: the key has a valid size, and the block is AES.
	block, _ := aes.NewCipher(secret[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// seal returns a record that only fp opens. No two records are equal, even for one value.
func seal(fp Fingerprint, value []byte) []byte {
	return cipherOf(fp).Seal([]byte{formatV1}, nil, value, []byte{formatV1})
}

// unseal returns the value in record, or nil if record is damaged, of another format or not sealed for fp.
func unseal(fp Fingerprint, record []byte) []byte {
	if len(record) == 0 || record[0] != formatV1 {
		return nil
	}
	value, err := cipherOf(fp).Open([]byte{}, nil, record[1:], record[:1])
	if err != nil {
		return nil
	}
	return value
}
