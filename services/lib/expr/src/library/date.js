// QuickJS takes local time from the machine. This makes it the group's zone, so that every executor agrees.
(native) => {
  const MachineDate = Date;
  const proto = Date.prototype;
  const define = (name, value) => Object.defineProperty(proto, name, { value });
  const offset = (date) => native.offset(date.getTime(), 'local') ?? 0;
  const wall = (date) => new MachineDate(date.getTime() + offset(date));
  const fromWall = (ms) => native.fromWall(ms, 'local') ?? ms;

  for (const part of ['FullYear', 'Month', 'Date', 'Day', 'Hours', 'Minutes', 'Seconds', 'Milliseconds']) {
    define(`get${part}`, function () {
      return wall(this)[`getUTC${part}`]();
    });
    if (part === 'Day') continue;
    define(`set${part}`, function (...values) {
      return this.setTime(fromWall(wall(this)[`setUTC${part}`](...values)));
    });
  }
  define('getYear', function () {
    return this.getFullYear() - 1900;
  });
  define('getTimezoneOffset', function () {
    return Number.isNaN(this.getTime()) ? NaN : 0 - offset(this) / 60000;
  });

  const patterns = {
    toString: '%a %b %d %Y %H:%M:%S GMT%Z',
    toDateString: '%a %b %d %Y',
    toTimeString: '%H:%M:%S GMT%Z',
    toLocaleString: '%c',
    toLocaleDateString: '%x',
    toLocaleTimeString: '%X',
  };
  for (const [name, pattern] of Object.entries(patterns)) {
    define(name, function (locale, options) {
      const { timeZone = 'local', ...styles } = options ?? {};
      if ((locale && locale !== 'en-US') || Object.keys(styles).length) {
        throw new RangeError(`${name} knows only en-US and timeZone: use C.Time.strftime`);
      }
      return native.format(this.getTime(), pattern, timeZone) ?? 'Invalid Date';
    });
  }

  const parse = (value) => {
    const text = `${value}`.trim();
    const isIsoDay = /^(\d{4}|[-+]\d{6})(-\d\d){0,2}$/.test(text);
    const hasZone = /(?<![a-z])(Z|UTC?|GMT|[CEMP][DS]T|[CEW]ES?T)(?![a-z])|:\d\d[.,\d]*\s*([ap]m\s*)?[-+]\d/i.test(text);
    if (isIsoDay || hasZone) return MachineDate.parse(text);
    return fromWall(MachineDate.parse(text + (/\dT\d/.test(text) ? 'Z' : ' UTC')));
  };

  function GroupDate(...parts) {
    if (!new.target) return new MachineDate().toString();
    const [first] = parts;
    if (parts.length > 1) parts = [fromWall(MachineDate.UTC(...parts))];
    else if (typeof first === 'string') parts = [parse(first)];
    else if (typeof first === 'bigint') parts = [Number(first)];
    return Reflect.construct(MachineDate, parts, new.target);
  }
  define('constructor', GroupDate);
  globalThis.Date = Object.assign(GroupDate, { prototype: proto, now: MachineDate.now, UTC: MachineDate.UTC, parse });
};
