application: stages
messages:
  Note: { format: json }
ports:
  words: { receive: api, decode: [gunzip, pgp] }
  inline: { receive: api, decode: { pgp: { key: "-----BEGIN PGP PRIVATE KEY BLOCK-----" } } }
  keyless: { send: discard, encode: { pgp: { armor: true } } }
  appended: { send: file, folder: out, name: all, exists: append, encode: zip }
