// The part of Node.js's Buffer that expressions use: turning text into bytes and back.
(native) => {
  const known = (result, encoding) => {
    if (result === undefined) throw new TypeError(`unknown encoding ${encoding}`);
    return result;
  };

  globalThis.Buffer = class Buffer extends Uint8Array {
    static from(value, encoding) {
      if (typeof value === 'string') return new Buffer(known(native.toBytes(value, encoding ?? 'utf8'), encoding).buffer);
      if (typeof value !== 'object' || value === null) throw new TypeError('Buffer.from takes a string or bytes');
      return new Buffer(value.type === 'Buffer' ? value.data : value);
    }

    static concat(parts) {
      const whole = new Buffer(parts.reduce((length, part) => length + part.length, 0));
      parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
      return whole;
    }

    static byteLength(value, encoding) {
      return Buffer.from(value, encoding).length;
    }

    static isBuffer(value) {
      return value instanceof Buffer;
    }

    toString(encoding, start, end) {
      return known(native.toText(this.subarray(start, end), encoding ?? 'utf8'), encoding);
    }

    toJSON() {
      return { type: 'Buffer', data: [...this] };
    }
  };
};
