"""Prints the value of each expression on seeded data, as JSON. It runs in the sandbox and outside.

The data comes from `random`, and its numbers lie around 2^31, where a 32-bit integer would wrap.
"""

import io
import json
import pickle
import random
import sys
import warnings

import numpy as np
import pandas as pd

NUMPY = """
(np.array(small) * 119_000_000 // 100).sum()
np.array(small) ** 5
np.array([True, False]) + 2**31
np.array(small, int) << 33
np.arange(n) * 2**31
np.arange(2**31 - 2, 2**31 + 2)
np.full(3, 2**30) * 4
np.array(small, np.int32).sum() * 2**30
np.array(small, np.uint8).cumprod()
np.array(small, np.int16).cumsum() * 2**31
np.array(small, np.int32) * np.int32(2**30)
(x > 0).sum() * 2**31
[np.dtype(name).name for name in [*"ilLpPnNq", int, "int", "uint", "long", "intp", "intc"]]
[np.iinfo(kind).max for kind in (int, np.int_, np.uint, np.intp, np.long, np.ulong)]
[np.dtype("i").type is np.int32, np.array([1]).dtype.type is np.int64, repr(np.array([1]))]
np.result_type(int, np.int8).name, np.result_type(bool, 1).name, np.add(2**31, 2**31)
[[apply(n) for apply in (np.abs, np.negative, np.sign, np.square)] for n in (-1, 70_000, -(2**40))]
x * x + x // 7 - x % 1000
np.where(x > 0, 2**30, 1) * 8
np.dot(small, small) * 2**30
np.outer(small[:4], small[:4]) ** 4
np.einsum("i,i", x, np.array(small))
np.ldexp(1.0, np.array(small[:5]))
np.argsort(x, kind="stable") ** 7
np.argsort(x.reshape(4, -1), axis=0, stable=True) * 2**31
x[np.argpartition(x, np.array([2, 5]))[[2, 5]]], np.argpartition(x, 2).dtype.name
np.partition(x, [3])[3]
x.argmax() * 2**33, x.argmin() * 2**33
x.reshape(4, -1).argmax(axis=1, out=np.empty(4, int)) * 2**31
x.reshape(4, -1).argmin(axis=0, keepdims=True) << 32
np.nonzero(x > 0)[0] * 2**30
np.where(x.reshape(4, -1) > 0)
np.argwhere(x.reshape(4, -1) > 0) * 2**31
np.flatnonzero(x > 0).prod()
np.count_nonzero(x) * 2**31, np.count_nonzero(x.reshape(4, -1), axis=0)
np.searchsorted(np.sort(x), x) * 10**9, np.searchsorted(small, 3, sorter=np.argsort(small))
np.digitize(f, [-1, 0, 1]) * 2**31
np.bincount(small) ** 12, np.bincount(small, weights=f)
np.lexsort((x, small)) * 2**31
np.unique(small, return_index=True, return_inverse=True, return_counts=True)
np.histogram(f, 5)[0] * 2**31
np.ravel_multi_index((np.array(small), np.array(small)), (1000, 1000)) ** 3
np.unravel_index(np.array(small), (10, 10))[1] * 2**31, np.unravel_index(17, (5, 5))
np.indices((2, 3)) * 2**31, np.triu_indices(3), np.ix_([1], [2])
np.ma.masked_less(x, 0).argsort(kind="stable") * 2**31, np.ma.masked_less(x, 0).count()
x[np.array(small) % n], x.take(-(np.array(small) % n)), x.flat[np.array([1, 2])]
x[np.array(small, np.uint64) % n], x[np.array(small, np.uint32) % n], x[np.int64(3)]
np.repeat(x[:3], np.array([1, 0, 2])), np.choose(np.array(small) % 2, [x, -x])
np.add.reduceat(x, np.array([0, 4, 9])), np.insert(x, np.array([1]), 2**40), np.delete(x, [0])
(np.add.at(y := x.copy(), np.array(small) % n, 2**31), np.put(y, np.array([0]), 2**40), y)
x[np.array([2**32])]
x[[-(2**32)]]
x.take(np.array([2**32 + 1]))
x.flat[np.array([2**32])]
x.reshape(4, -1)[np.array([2**32]), 0]
np.put(x.copy(), np.array([2**32]), 1)
np.add.at(x.copy(), np.array([2**32]), 1)
np.add.reduceat(x, np.array([2**32]))
np.isin(x, x[:5]), np.isin(np.array(small) + 2**32, small), np.intersect1d(x, x[3:9])
np.strings.str_len(words) * 2**31, np.strings.find(words, "b"), np.strings.count(words, "a")
np.strings.str_len(np.array(words, "T")) * 2**31, np.strings.rfind(np.array(words, "T"), "a")
np.strings.slice(np.array(words), 1, 2**32), np.strings.slice(np.array(words, "T"), None, None, -1)
np.strings.expandtabs(np.array(["a\\tb"]), 4).tolist(), np.strings.zfill(words, 6)
np.loadtxt(["3000000000 1"], dtype=int), np.array(["3000000000"]).astype(int), f.astype(int)
pickle.loads(pickle.dumps(x)), np.frombuffer(x.tobytes(), int), memoryview(x).itemsize
f.mean(), f.std(), np.median(f), np.percentile(x, [10, 90]), np.exp(f), np.sin(f), np.tanh(f)
np.linalg.solve(f[:9].reshape(3, 3), f[:3]), np.abs(np.fft.rfft(f)), np.polyfit(small, f, 2)
np.datetime64("2024-02-29") + np.array(small), (x * 1000).astype("M8[ms]").astype("M8[D]")
np.minimum(f, 0), np.clip(x, -5, 2**32), np.round(f, 2), np.gcd(x, 360), np.floor_divide(f, 0.3)
[str(np.round(apply(f[:4] + 1e-9j), 9).tolist()) for apply in (np.arcsin, np.arctanh, np.log)]
np.log(1 + 1e-12j).real * 1e25, np.arcsinh(1e-20 + 0j).real * 1e20, np.longdouble("1e400") > 0
np.linalg.inv(np.zeros((2, 2)))
legacy.randint(0, 2**40, 5), legacy.randint(10, size=5) * 2**31, legacy.randint(2**33)
legacy.poisson(5, 5) ** 14, legacy.poisson(1e12, 3), legacy.poisson([1e10, 3])
legacy.binomial(np.array(small), 0.5), legacy.binomial(2**40, 0.5, 3), legacy.binomial(2**33, 0.9)
legacy.geometric(1e-12, 5), legacy.zipf(1.1, 20), legacy.logseries(1 - 1e-14, 9)
legacy.negative_binomial(5, 1e-10, 3), legacy.hypergeometric(2**33, 2**33, [20, 2**32])
legacy.multinomial(2**35, [0.2, 0.8], 2), legacy.noncentral_chisquare(0.5, 1e11, 2)
legacy.permutation(n) * 2**31, legacy.choice(50, 5) * 2**31, legacy.choice(2**40, 3)
legacy.choice(4, 3, replace=False, p=[0.1, 0.2, 0.3, 0.4]), legacy.tomaxint(3), legacy.rand(2)
new.integers(2**40, size=3), new.permutation(n) * 2**31, new.choice(2**40, 3, replace=False)
new.multinomial([5, 2**33], [[0.5, 0.5], [0.1, 0.9]]), new.poisson(1e12), new.normal(size=3)
new.integers([1, 5], 99, dtype=np.int32), new.integers([1, 5], 99, dtype=np.int16), new.bytes(3)
"""
PANDAS = """
(df.cents * 119 // 100).sum(), df.small * 2**31, pd.Series([1, 2]), pd.Index(small) ** 9
df.groupby("key").cents.agg(["sum", "min", "mean", "median", "std", "count", "nunique", "first"])
df.groupby(["key", "small"]).size() * 2**31
df.groupby("key").cumcount() ** 13, df.groupby("key").ngroup() * 2**31
df.groupby("key").cents.cumsum(), df.groupby("key").cents.shift(), df.groupby("key").real.rank()
df.groupby("key").holes.ffill(), df.groupby("key").cents.idxmax(), df.groupby("key").head(2)
df.groupby("key").real.quantile(0.3), df.groupby("key").cents.transform("max")
df.groupby("key").apply(lambda rows: rows.cents.max() - rows.small.sum())
df.small.astype("int32").groupby(df.key).sum(), (df.real > 0).groupby(df.key).sum() * 2**31
df.holes.sum(), df.holes * 2**31, df.holes.astype("Int8").to_frame().iloc[:0].sum()
df.cents.argsort(kind="stable") * 2**31, df.cents.argmax() * 2**33, df.cents.rank()
pd.factorize(df.key)[0] * 2**31, df.key.value_counts().sort_index() * 2**31, df.key.unique()
df.key.astype("category").cat.codes, df.groupby(df.key.astype("category")).real.sum()
pd.Index(range(50)).get_indexer(small) * 2**31, df.cents.sort_values().searchsorted(0) * 2**31
df.sort_values(["key", "cents"]), df.nlargest(3, "cents"), df.drop_duplicates("key")
df.merge(df, on="small").sort_values(["cents_x", "cents_y"]).iloc[:20, :6]
df.merge(df[:5], how="outer", on=["key", "small"]).shape, df.join(df[:5], rsuffix="_").dtypes
pd.merge_asof(df.sort_values("time")[["time"]], df[::3].sort_values("time"), on="time")
df.pivot_table("cents", "key", df.small % 3, "sum"), pd.crosstab(df.key, df.small % 2)
df.set_index(["key", "cents"]).real.unstack(0).shape, df[["small", "cents"]].melt().tail(3)
pd.concat([df, df]).reset_index().iloc[[0, -1]], df[["cents", "small"]].T.stack().head(3)
df.assign(one=1, two=2**31).drop(columns="key").reindex([3, 99]), df.take([2, 1])
(c := df.copy(), c.insert(1, "new", 5), c.insert(0, "more", 0.5), c.pop("real"))[0]
df.cents.rolling(3).sum(), df.real.rolling(4).median(), df.real.ewm(span=3).mean()
df.real.expanding().std(), df.real.skew(), df.real.kurt(), df[["real", "cents"]].corr()
df.describe(include="number"), df.cents.diff(), df.cents.pct_change(), df.holes.interpolate()
pd.cut(df.cents, 3).astype(str), pd.qcut(df.real, 4, labels=False) * 2**31
pd.interval_range(0, 60, 6).get_indexer(small), pd.RangeIndex(0, 2**40, 2**38) * 2
df.key.str.len() * 2**31, df.key.str.upper(), df.key.str.find("b"), df.key.str.extract("(a+)")
df.key.map(list).explode().head(5), pd.get_dummies(df.key).sum() * 2**31
df.time.dt.tz_convert("Europe/Berlin").dt.strftime("%F %T %z"), df.time.dt.isocalendar()
df.time.dt.year, df.time.astype("int64"), df.time + pd.DateOffset(months=13), df.time.diff()
df.set_index("time").cents.resample("10YE").sum(), df.time.dt.floor("h")
pd.to_datetime(["2038-01-19 03:14:08", "1901-01-01 00:00:00"]), pd.Timestamp(2**33, unit="s")
pd.period_range("2024-11", periods=3, freq="M").astype(str), pd.bdate_range("2024-12-24", periods=3)
pd.read_csv(io.StringIO(df.to_csv(index=False)), parse_dates=["time"])
df.to_json(date_format="iso"), pd.read_json(io.StringIO(df[["cents", "real"]].to_json()))
pd.to_numeric(["3000000000", "1"]), pd.util.hash_pandas_object(df[["key", "cents"]])
df.query("cents > 2**31 and small < 30").index, df.cents.isin(x[:3]), df.duplicated("small")
df.cents.astype("Sparse[int]").sum(), pickle.loads(pickle.dumps(df)).equals(df)
df.head(2).to_string(), df.memory_usage(index=False)[["small", "cents"]], df.dtypes
df.iloc[[2**32]]
df.take([2**32 + 1])
"""
# A 64-bit machine has a value for these, and the sandbox may raise in its place.
MAY_RAISE = """
x.take(np.array([2**32 + 1]), mode="wrap"), x.take(np.array([2**32]), mode="clip")
x.take(np.int64(2**32 + 1), mode="wrap")
x.take([np.int64(2**32 + 1)], mode="wrap")
np.ravel_multi_index(([2**20], [5]), (2**21, 2**21))
np.ravel_multi_index((np.array([2**32 + 1]),), (7,), mode="wrap")
np.unravel_index(np.array([2**32 + 1]), (2**20, 2**20))
np.broadcast_to(1, (2**16, 2**16 + 1)).size
len(pd.RangeIndex(2**32 + 1))
"""


def data(seed):
    rng, n = random.Random(seed), 24
    small = [rng.randrange(50) for _ in range(n)]
    x = np.array([rng.choice([1, -1]) * (2**31 + rng.randrange(-(2**30), 2**32)) for _ in small])
    f = np.array([rng.gauss(0, 2) for _ in small])
    words = ["".join(rng.choices("abé", k=rng.randint(1, 2))) for _ in small]
    holes = pd.array([rng.choice([None, number]) for number in small], "Int64")
    columns = dict(key=words, small=small, cents=x, real=f, holes=holes)
    df = pd.DataFrame(dict(columns, time=pd.to_datetime(x // 2, unit="s", utc=True)))
    generators = dict(legacy=np.random.RandomState(seed), new=np.random.default_rng(seed))
    return dict(n=n, small=small, x=x, f=f, words=words, df=df, **generators)


def plain(value):
    """Gives the value with its types, in terms of JSON."""
    if isinstance(value, pd.DataFrame):
        return [plain(value.index), *([str(name), plain(value[name].array)] for name in value)]
    if isinstance(value, pd.Series):
        return [plain(value.index), plain(value.array)]
    if hasattr(value, "dtype"):
        return [str(value.dtype), plain(value.tolist())]
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, int | float) else str(value)


def main():
    sys.stdin.read()
    warnings.simplefilter("ignore")
    # Outside, pandas would keep text in pyarrow.
    pd.options.mode.string_storage = "python"
    for seed in range(3):
        names = dict(np=np, pd=pd, io=io, pickle=pickle, **data(seed))
        for expression in filter(None, (NUMPY + PANDAS + MAY_RAISE).splitlines()):
            try:
                outcome = {"value": plain(eval(expression, names))}
            except (IndexError, OverflowError, ValueError) as error:
                outcome = {"error": type(error).__name__}
            print(json.dumps([expression, expression in MAY_RAISE.splitlines(), outcome]))


if __name__ == "__main__":
    main()
