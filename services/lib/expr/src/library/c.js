// `C`, the functions that Cribl configurations call. Given an absent value, those that transform one give undefined.
(native) => {
  const { Buffer, Date } = globalThis;
  const ofValue = (transform) => (value, ...rest) => (value == null ? undefined : transform(value, ...rest));
  const ofValues = (group) => Object.fromEntries(Object.entries(group).map(([name, f]) => [name, ofValue(f)]));
  const bytes = (value, encoding) => (value instanceof Uint8Array ? Buffer.from(value) : Buffer.from(`${value}`, encoding));
  const required = (result, problem) => {
    if (result === undefined) throw new TypeError(problem);
    return result;
  };
  const frozen = (value) => {
    if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
    return value;
  };

  const zone = (utc) => (utc ? 'utc' : 'local');
  const millis = (date) => {
    if (date instanceof Date) return date.getTime();
    return typeof date === 'string' && (!date.trim() || isNaN(date)) ? Date.parse(date) : Math.round(Number(date) * 1000);
  };
  const strftime = (date, format, utc = true) => native.format(millis(date), format, zone(utc));
  const timePartition = (date, level) => strftime(date, level === 'h' ? '%Y/%m/%d/%H' : '%Y/%m/%d');
  const Time = {
    ...ofValues({
      strftime,
      timePartition,
      // Each part is led by its distance from the end of its range, spelled a to j, so that later times sort first.
      s3TimePartition: (date, level) =>
        timePartition(date, level)?.split('/').map((part, index) => {
          const left = `${[10000, 13, 31, 23][index] - part}`.padStart(part.length, '0');
          return `${left.replace(/\d/g, (digit) => 'abcdefghij'[digit])}-${part}`;
        }).join('/'),
      adjustTZ(time, to, from = 'UTC') {
        const ms = time instanceof Date ? time.getTime() : native.fromEpoch(Number(time));
        const instant = native.fromWall(ms ?? NaN, from) ?? NaN;
        const adjusted = instant + native.offset(instant, to);
        return Number.isNaN(adjusted) ? undefined : adjusted;
      },
      clamp: (date, earliest, latest, outside) =>
        date < earliest ? outside ?? earliest : date > latest ? outside ?? latest : date,
    }),
    strptime(text, format, utc = true, strict = false) {
      const ms = native.parse(text, format, zone(utc), !!strict);
      return ms === undefined ? null : new Date(ms);
    },
    timestampFinder: (utc) => ({ find: (text) => ofValue((ms) => ms / 1000)(native.find(text, zone(utc))) }),
  };

  const deflate = (format, value, encoding = 'base64') => {
    const packed = Buffer.from(native.compress(format, bytes(value)));
    return encoding === 'none' ? packed : packed.toString(encoding);
  };
  const inflate = (format, value, encoding = 'base64') =>
    Buffer.from(required(native.decompress(format, bytes(value, encoding)), `not ${format} data, or too large`)).toString();
  const quotedPrintable = (character) => {
    if (/[\w!*+/:-]/.test(character) && character !== '_') return character;
    return character === ' ' ? '_' : bytes(character).toString('hex').toUpperCase().replace(/../g, '=$&');
  };
  const Encode = ofValues({
    base64: (value, trim, encoding) => bytes(value, encoding).toString('base64').replace(trim ? /=+$/ : '', ''),
    deflate: (value, encoding, raw) => deflate(raw ? 'deflate' : 'zlib', value, encoding),
    gzip: (value, encoding) => deflate('gzip', value, encoding),
    hex: (value) => Math.round($$number(value)).toString(16),
    uri: (value) => encodeURIComponent(value),
    mime(value, encoding = 'Q', lineLength = 0) {
      const kind = encoding.toUpperCase() === 'B' ? 'B' : 'Q';
      const encode = (text) => (kind === 'B' ? bytes(text).toString('base64') : [...text].map(quotedPrintable).join(''));
      const words = [''];
      for (const character of `${value}`) {
        const last = words.length - 1;
        if (lineLength > 0 && words[last] && encode(words[last] + character).length > lineLength) words.push(character);
        else words[last] += character;
      }
      return words.map((word) => `=?UTF-8?${kind}?${encode(word)}?=`).join('\r\n ');
    },
  });
  const Decode = {
    ...ofValues({
      base64(value, as = 'utf8') {
        const decoded = bytes(`${value}`, 'base64');
        if (as === 'utf8-valid') return native.isUtf8(decoded) ? decoded.toString() : undefined;
        return as === 'buffer' ? decoded : decoded.toString(as);
      },
      gzip: (value, encoding) => inflate('gzip', value, encoding),
      inflate: (value, encoding, raw) => inflate(raw ? 'deflate' : 'zlib', value, encoding),
      uri: (value) => decodeURIComponent(value),
      mime: (value) =>
        `${value}`.replace(/=\?([^?*]+)[^?]*\?([BQ])\?([^?]*)\?=(?:\s+(?==\?))?/gi, (word, charset, kind, text) => {
          const unquoted = () => unescape(text.replaceAll('_', ' ').replaceAll('%', '%25').replaceAll('=', '%'));
          return native.fromCharset(/b/i.test(kind) ? bytes(text, 'base64') : bytes(unquoted(), 'latin1'), charset) ?? word;
        }),
    }),
    hex: (value) => (/^(0x)?[\da-f]{1,256}$/i.test(value) ? $$number(BigInt(`${value}`.replace(/^(0x)?/i, '0x'))) : NaN),
  };

  const Crypto = ofValues({
    // Throws where Cribl returns the value, which would send a request with no signature in it.
    createHmac(value, secret, algorithm = 'sha256', format = 'hex') {
      const key = bytes(required(secret ?? undefined, 'createHmac has no secret'));
      return Buffer.from(required(native.hmac(algorithm, key, bytes(value)), 'unknown HMAC algorithm')).toString(format);
    },
  });

  const Secret = (id, type) => {
    const secret = native.secret(id);
    if (!secret) return undefined;
    const secretType = 'value' in secret ? 'text' : 'apiKey' in secret || 'secretKey' in secret ? 'keypair' : 'credentials';
    return type && type !== secretType ? undefined : { ...secret, secretType };
  };

  const isUuid = (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
  const Misc = {
    zip(keys, values, target = {}) {
      keys?.forEach((key, index) => (target[key] = values?.[index]));
      return target;
    },
    uuidv4: () => native.uuidv4(),
    uuidv5: (name, namespace) => required(native.uuidv5(name, namespace), 'the namespace is not a UUID'),
    validateUUID: isUuid,
    getUUIDVersion: (text) => (isUuid(text) ? parseInt(text[14], 16) : undefined),
  };

  const lengthOf = (size) => (typeof size === 'string' ? size.length : size);
  const hash = (algorithm) => ofValue((value, size, encoding) => {
    const hex = Buffer.from(native.digest(algorithm, bytes(value, encoding))).toString('hex');
    const length = lengthOf(size);
    return !length ? hex : length > 0 ? hex.slice(0, length) : hex.slice(length);
  });
  const digitsOf = (value) => `${value}`.replace(/\D/g, '');
  const luhnChecksum = (value, modulus = 10) => {
    const weigh = (digit, index) => (index % 2 ? [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][digit] : +digit);
    const sum = [...digitsOf(value)].reverse().map(weigh).reduce((a, b) => a + b, 0);
    return modulus ? sum % modulus : sum;
  };
  const isLuhn = (least, most) => (value) =>
    digitsOf(value).length >= least && digitsOf(value).length <= most && luhnChecksum(value) === 0;
  const [isCC, isIMEI] = [isLuhn(13, 19), isLuhn(15, 15)];
  const maskIf = (applies) => (value, shown = -4, mask = 'X') => {
    if (!applies(value)) return value;
    const count = digitsOf(value).length;
    let index = -1;
    return `${value}`.replace(/\d/g, (digit) => (++index < shown || index >= count + Math.min(shown, 0) ? digit : mask));
  };
  const alphanumerics = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';
  const Mask = {
    ...Object.fromEntries(['md5', 'sha1', 'sha256', 'sha512', 'sha3_256', 'sha3_512'].map((name) => [name, hash(name)])),
    // A gzip stream ends with the CRC-32 of its content, then the length.
    crc32: ofValue((value) => deflate('gzip', value, 'none').slice(-8, -4).reverse().toString('hex')),
    CC: maskIf(isCC),
    IMEI: maskIf(isIMEI),
    luhn: maskIf(isLuhn(1, Infinity)),
    isCC,
    isIMEI,
    luhnChecksum,
    REDACTED: 'REDACTED',
    random: (size = 4) => Array.from({ length: lengthOf(size) }, () => alphanumerics[Math.floor(Math.random() * 62)]).join(''),
    repeat: (size = 4, pattern = 'X') => pattern.repeat(lengthOf(size)),
  };

  const cidrMatch = (range, address) => native.contains(range, address) ?? false;
  const Net = {
    cidrMatch,
    communityIDv1(from, to, fromPort, toPort, protocol, seed = 0) {
      const port = ofValue(Number);
      return native.communityId(from, to, port(fromPort), port(toPort), protocol, Number(seed));
    },
    IPv4_CIDR_REGEX: /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?=\d)|(?=\/))){4}\/(3[0-2]|[12]?\d)$/,
    isIp: (value) => native.address(value) !== undefined,
    isIpV4: (value) => native.address(value)?.includes(':') === false,
    isIpV6: (value) => native.address(value)?.includes(':') === true,
    isIPV4Cidr: (value) => native.network(value)?.includes(':') === false,
    isIPV6Cidr: (value) => native.network(value)?.includes(':') === true,
    isIpV4AllInterfaces: (value) => native.address(value) === '0.0.0.0',
    isIpV6AllInterfaces: (value) => native.address(value) === '::',
    ipv6Normalize: (value) => native.address(value),
    isPrivate: (address) => ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'].some((range) => cidrMatch(range, address)),
  };

  const Text = ofValues({
    entropy(value) {
      const data = bytes(value);
      const counts = data.reduce((seen, byte) => (seen[byte]++, seen), new Uint32Array(256));
      return counts.reduce((bits, n) => (n ? bits - (n / data.length) * Math.log2(n / data.length) : bits), 0);
    },
    hashCode: (value) => bytes(value).reduce((hash, byte) => (hash * 33 + byte) | 0, 5381),
    isASCII: (value) => bytes(value).every((byte) => byte < 128),
    isUTF8: (value) => native.isUtf8(bytes(value)),
    parseXml: (xml, attributes = true, metadata = false, nonValues = []) =>
      native.parseXml(xml, !!attributes, !!metadata, nonValues.map(String)),
  });

  const lookup = (keying) => (id, key, columns) => ({
    match(value, wanted) {
      const row = value == null ? undefined : native.lookup(id, key || undefined, keying, value);
      if (wanted === undefined) return row !== undefined;
      if (!row) return undefined;
      const isOffered = (name) => Object.hasOwn(row, name) && (!columns?.length || name === key || columns.includes(name));
      if (!Array.isArray(wanted)) return isOffered(wanted) ? row[wanted] : undefined;
      return Object.fromEntries((wanted.length ? wanted : Object.keys(row)).filter(isOffered).map((name) => [name, row[name]]));
    },
  });
  const lookups = {
    Lookup: (id, key, columns, ignoreCase) => lookup(ignoreCase ? 'any case' : 'exact')(id, key, columns),
    LookupIgnoreCase: lookup('any case'),
    LookupCIDR: lookup('cidr'),
    LookupRegex: lookup('regex'),
  };

  const C = { Time, Encode, Decode, Crypto, Secret, Misc, Mask, Net, Text, ...lookups, vars: native.vars, env: native.env };
  Object.defineProperty(globalThis, 'C', { value: frozen(C) });
};
