// Integers beyond 2^53 are BigInts, which JavaScript refuses to mix with other numbers. The rewriter sends operators to
// the `$$` functions here, and the built-ins are widened, so that such an integer acts as a number that keeps its digits.
() => {
  const isBig = (x) => typeof x === 'bigint';
  const isSafe = (big) => big <= 9007199254740991n && big >= -9007199254740991n;
  const narrow = (big) => (isSafe(big) ? Number(big) : big);
  const float = (x) => (isBig(x) ? Number(x) : x);
  const { isInteger, isSafeInteger } = Number;
  const isWhole = (x) => isBig(x) || isInteger(x);
  // Data never holds a small BigInt, so the author wrote it, and expects BigInt's own rules.
  const isDeliberate = (x) => isBig(x) && isSafe(x);

  const number = (x) => {
    if (isBig(x)) return narrow(x);
    const n = +x;
    return typeof x === 'string' && !isSafeInteger(n) && /^\s*[-+]?\d{16,300}\s*$/.test(x) ? BigInt(x) : n;
  };

  // `exact` says whether the operator gives the right answer on these two BigInts.
  const mixed = (operator, a, b, exact) => {
    const x = isBig(a) ? a : number(a);
    const y = isBig(b) ? b : number(b);
    if (isWhole(x) && isWhole(y)) {
      if (isDeliberate(x) || isDeliberate(y)) return operator(BigInt(x), BigInt(y));
      if (!exact || exact(BigInt(x), BigInt(y))) return narrow(operator(BigInt(x), BigInt(y)));
    }
    return operator(float(x), float(y));
  };
  const widen = (operator, exact) => (a, b) =>
    typeof a === 'bigint' || typeof b === 'bigint' ? mixed(operator, a, b, exact) : operator(a, b);
  const sum = widen((a, b) => a + b);
  const isText = (x) => typeof x === 'string' || (typeof x === 'object' && x !== null);
  const same = (a, b) => a === b || (isBig(a) ? typeof b === 'number' : isBig(b) && typeof a === 'number') && a == b;
  const low32 = (x) => (isBig(x) ? Number(BigInt.asUintN(32, x)) : x);

  const { parse, rawJSON } = JSON;
  const parseExactly = (text, reviver) => {
    if (!/\d{16}/.test(text)) return parse(text, reviver);
    return parse(text, function (key, value, context) {
      if (typeof value === 'number' && !isSafeInteger(value)) value = number(context.source);
      return typeof reviver === 'function' ? reviver.call(this, key, value, context) : value;
    });
  };

  const operators = {
    $$add: (a, b) => ((typeof a === 'bigint' || typeof b === 'bigint') && !isText(a) && !isText(b) ? sum(a, b) : a + b),
    $$subtract: widen((a, b) => a - b),
    $$multiply: widen((a, b) => a * b),
    $$divide: widen((a, b) => a / b, (a, b) => b !== 0n && a % b === 0n),
    $$remainder: widen((a, b) => a % b, (a, b) => b !== 0n),
    $$power: widen((a, b) => a ** b, (a, b) => b >= 0n && b < 16n),
    $$and: widen((a, b) => a & b),
    $$or: widen((a, b) => a | b),
    $$xor: widen((a, b) => a ^ b),
    $$left: widen((a, b) => a << b),
    $$right: widen((a, b) => a >> b),
    $$unsignedRight: (a, b) => low32(a) >>> low32(b),
    $$same: same,
    $$differ: (a, b) => !same(a, b),
    // The member is read before the right side runs, which may change it.
    $$update: (operator, object, key, old = object[key]) => (value) => (object[key] = operator(old, value)),
    $$typeof: (x) => (isBig(x) && !isSafe(x) ? 'number' : typeof x),
    $$number: (...values) => (values.length ? number(values[0]) : 0),
    $$parse: parseExactly,
  };
  for (const name in operators) Object.defineProperty(globalThis, name, { value: operators[name] });

  const wrap = (owner, name, wrapper) => {
    Object.defineProperty(owner, name, { value: wrapper(owner[name]), writable: true, configurable: true });
  };
  const keepsWhole = ['ceil', 'floor', 'round', 'trunc'];
  for (const name of keepsWhole) wrap(Math, name, (plain) => (x) => (isBig(x) ? x : plain(x)));
  wrap(Math, 'abs', (plain) => (x) => (!isBig(x) ? plain(x) : x < 0n ? -x : x));
  for (const [name, beats] of [['max', (a, b) => a > b], ['min', (a, b) => a < b]]) {
    wrap(Math, name, (plain) => (...values) => {
      if (!values.some(isBig)) return plain(...values);
      return values.map(number).reduce((best, x) => (x !== x || beats(x, best) ? x : best));
    });
  }
  for (const name of ['cbrt', 'exp', 'log', 'log10', 'log2', 'pow', 'sign', 'sqrt']) {
    wrap(Math, name, (plain) => (a, b) => plain(float(a), float(b)));
  }
  for (const [owner, name] of [[globalThis, 'isNaN'], [globalThis, 'isFinite'], [Number, 'isInteger'], [Number, 'isFinite']]) {
    wrap(owner, name, (plain) => (x) => plain(float(x)));
  }
  for (const owner of [globalThis, Number]) {
    wrap(owner, 'parseInt', (plain) => (text, radix) => {
      const n = plain(text, radix);
      const digits = !isSafeInteger(n) && (!radix || radix == 10) && /^\s*[-+]?\d+/.exec(text);
      return digits ? number(digits[0]) : n;
    });
  }
  for (const name of ['sort', 'toSorted']) {
    wrap(Array.prototype, name, (plain) => function (order) {
      return plain.call(this, typeof order === 'function' ? (a, b) => float(order(a, b)) : order);
    });
  }
  wrap(JSON, 'parse', () => parseExactly);
  wrap(BigInt.prototype, 'toJSON', () => function () {
    return rawJSON(`${this}`);
  });
  wrap(BigInt.prototype, 'toFixed', () => function (places) {
    return `${this}${(0).toFixed(places).slice(1)}`;
  });
  for (const name of ['toPrecision', 'toExponential']) {
    wrap(BigInt.prototype, name, () => function (digits) {
      return Number(this)[name](digits);
    });
  }
};
