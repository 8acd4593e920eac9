"""Requests for the fuzz tests: valid ones with awkward data, then damaged field by field or byte by byte."""

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st
from scipy import sparse

from querypick.common.errors import InvalidInput
from querypick.v1 import service_pb2 as pb
from querypick.v1.arrays import NUMBER_TYPES
from querypick.v1.fields import refuse_foreign
from querypick.v1.strategies_pb2 import Strategy

EDGES = [0, 1, 2, 3, 7, 255, 10**4, 10**6, 2**31 - 1]
EXTREMES = [0.0, 5e-324, 1e-300, 1e-40, 1e-9, 0.5, 1.0, 1e9, 3e38, 1e154, 1.7e308]
CELLS = [
    "",
    " ",
    "yes",
    "no",
    "1",
    "2.5",
    "1,5",
    "1e999",
    "NaN",
    "2024-02-29",
    "9999-12-31",
    "card was lost",
    "猫",
    "\0",
]
REALS = st.sampled_from(EXTREMES) | st.floats()
SCALARS = {
    Field.CPPTYPE_BOOL: st.booleans(),
    Field.CPPTYPE_DOUBLE: REALS,
    Field.CPPTYPE_FLOAT: st.floats(width=32),
    Field.CPPTYPE_ENUM: st.integers(-1, 6),
    Field.CPPTYPE_INT32: st.sampled_from([*EDGES, -1, -2, -(2**31)]),
    Field.CPPTYPE_UINT32: st.sampled_from([*EDGES, 2**32 - 1]),
    Field.CPPTYPE_UINT64: st.sampled_from([*EDGES, 2**64 - 1]),
    Field.CPPTYPE_STRING: st.sampled_from(CELLS) | st.text(max_size=20),
}


def awkward_numbers(rng, rows, columns):
    numbers = rng.normal(size=(rows, columns))
    with np.errstate(all="ignore"):
        match rng.integers(9):
            case 0:
                return numbers * rng.choice(EXTREMES)
            case 1:
                return numbers + rng.choice(EXTREMES)
            case 2:
                return numbers * rng.choice(EXTREMES, columns)
            case 3:
                return np.sign(numbers).clip(0)
            case 4:
                numbers[rng.integers(rows), rng.integers(columns)] = rng.choice(EXTREMES)
    return numbers


def matrix(rng, numbers):
    dtype = int(rng.integers(4))
    if not dtype:
        return {"shape": numbers.shape, "values": numbers.ravel().tolist()}
    with np.errstate(all="ignore"):
        return {"shape": numbers.shape, "dtype": dtype, "data": numbers.astype(NUMBER_TYPES[dtype]).tobytes()}


def features(rng, numbers, kind):
    if kind == "dense":
        return {"dense": matrix(rng, numbers)}
    if kind == "sparse":
        csr = sparse.csr_array(numbers.clip(0, 3e38))
        lists = {"indptr": csr.indptr, "indices": csr.indices, "values": csr.data}
        return {"sparse": {"shape": csr.shape, **{name: values.tolist() for name, values in lists.items()}}}
    columns = [{"name": str(at), "numbers": column.tolist()} for at, column in enumerate(numbers.T)]
    words = [" ".join(rng.choice(CELLS, rng.integers(1, 3))) for _ in numbers]
    return {"table": {"columns": [*columns[1:], {"name": "words", "strings": words}]}}


def probabilities(rng, *shape):
    sharpness = rng.choice([1e-3, 1, 1e9])
    return matrix(rng, rng.dirichlet([sharpness] * shape[-1], shape[:-1]))


def valid_request(rng):
    """A request whose parts agree, though its numbers may be extreme."""
    rows, known, columns, classes = (
        int(rng.choice(n)) for n in ([1, 2, 3, 12, 30], [0, 1, 2, 5, 12], [1, 2, 5], [2, 3])
    )
    numbers = awkward_numbers(rng, rows + known, columns)
    kind = rng.choice(["dense", "dense", "sparse", "table"])
    names = list("abc")[:classes]
    optional = {
        "classes": names,
        "ids": [f"row {row}" for row in range(rows)],
        "exclude": rng.integers(rows, size=2).tolist(),
        "pending": rng.integers(rows, size=2).tolist(),
        "score_pool": True,
        "signals": True,
        "classifier": int(rng.integers(4)),
        "scaling": int(rng.integers(4)),
    }
    fields = {name: value for name, value in optional.items() if rng.random() < 0.4}
    if rng.random() < 0.5:
        model = {
            "probabilities": probabilities(rng, rows, classes),
            "member_probabilities": probabilities(rng, rows, 3, classes),
            "labeled_probabilities": probabilities(rng, known, classes),
            "previous_predictions": rng.integers(-1, classes, rows).tolist(),
        }
        fields |= {
            name: value for name, value in model.items() if name == "probabilities" or rng.random() < 0.3
        }
        fields["classes"] = names
    if known:
        fields |= {
            "labeled": features(rng, numbers[rows:], kind),
            "labels": rng.choice(names, known).tolist(),
        }
    request = pb.SelectQueriesRequest(
        unlabeled=features(rng, numbers[:rows], kind),
        strategy={str(rng.choice([field.name for field in Strategy.DESCRIPTOR.fields])): {}},
        batch_size=int(rng.choice([1, 3, 40])),
        seed=int(rng.integers(2**63)),
        **fields,
    )
    return for_another_task(rng, request, rows)


def for_another_task(rng, request, rows):
    """The same rows with values, tags or items in place of classes. Costs may come with any."""
    known = len(request.labels)
    kind = str(rng.choice(["classification", "regression", "multilabel", "items"], p=[0.4, 0.2, 0.2, 0.2]))

    def numbers(count):
        return awkward_numbers(rng, count + 1, 1)[1:, 0]

    optional = {"costs": np.abs(numbers(rows)), "budget": abs(float(numbers(1)[0])) * 3}
    fields, counts = {}, rng.integers(4, size=rows)
    if kind == "regression":
        fields = {"task": pb.TASK_REGRESSION, "label_values": numbers(known)}
        optional |= {"model_values": numbers(rows), "model_spread": np.abs(numbers(rows))}
        optional["member_values"] = matrix(rng, awkward_numbers(rng, rows, 3))
    elif kind == "multilabel":
        tags = [{"names": rng.choice(list("ab"), rng.integers(3)).tolist()} for _ in range(known)]
        fields = {"task": pb.TASK_MULTILABEL, "label_tags": tags}
    elif kind == "items":
        items = probabilities(rng, int(counts.sum()), len(request.classes) or 2)
        fields = {"item_probabilities": items, "item_counts": counts}
    for field, _ in request.ListFields():
        try:
            refuse_foreign(kind, [field.name])
        except InvalidInput:
            request.ClearField(field.name)
    if kind != "classification" and rng.random() < 0.7:  # most strategies serve only classes
        request.ClearField("strategy")
        request.strategy.auto.SetInParent()
        request.ClearField("classifier")
    fields |= {name: value for name, value in optional.items() if rng.random() < 0.25}
    request.MergeFrom(pb.SelectQueriesRequest(**fields))
    return request


def damage(draw, message):
    """Set, add to or clear one field, anywhere in the message."""
    present = [field for field, _ in message.ListFields()]
    fields = present if present and draw(st.booleans()) else list(message.DESCRIPTOR.fields)
    if not fields:
        return
    field = draw(st.sampled_from(fields))
    value = getattr(message, field.name)
    repeated = hasattr(value, "append")
    if draw(st.integers(0, 7)) == 7:
        message.ClearField(field.name)
    elif field.message_type and field.message_type.GetOptions().map_entry:
        value[draw(SCALARS[Field.CPPTYPE_STRING])] = draw(SCALARS[Field.CPPTYPE_STRING])
    elif field.message_type:
        inner = (value[-1] if value and draw(st.booleans()) else value.add()) if repeated else value
        inner.SetInParent()
        damage(draw, inner)
    else:
        new = draw(st.binary(max_size=24) if field.type == Field.TYPE_BYTES else SCALARS[field.cpp_type])
        if not repeated:
            setattr(message, field.name, new)
        elif value and draw(st.booleans()):
            value[draw(st.integers(0, len(value) - 1))] = new
        else:
            value.append(new)


@st.composite
def requests(draw):
    request = valid_request(np.random.default_rng(draw(st.integers(0, 2**32))))
    parameters = getattr(request.strategy, request.strategy.WhichOneof("kind"))
    for target in (parameters, request):
        for _ in range(draw(st.integers(0, 2))):
            damage(draw, target)
    return request


def split(request, rng):
    """The request as a stream's start, with some of its fields moved to chunks."""
    chunks = []
    for name in pb.Chunk.DESCRIPTOR.fields_by_name:
        value = getattr(request, name)
        if rng.random() < 0.3:
            continue
        if hasattr(value, "append"):
            cut = rng.randint(0, len(value))
            chunks.append(pb.Chunk(**{name: value[cut:]}))
            del value[cut:]
        elif request.HasField(name):
            chunks.append(pb.Chunk(**{name: value}))
            kind = value.WhichOneof("kind") if isinstance(value, pb.Features) else None
            declaration = getattr(value, kind) if kind else value
            for field, _ in declaration.ListFields():
                if field.name not in ("shape", "dtype"):
                    declaration.ClearField(field.name)
    parts = [pb.StreamSelectQueriesRequest(chunk=chunk) for chunk in chunks if chunk.ListFields()]
    return [pb.StreamSelectQueriesRequest(start=request), *parts]


def disorder(parts, rng):
    """Now and then drop, repeat or shuffle messages."""
    at = rng.randrange(len(parts))
    match rng.randrange(12):
        case 0:
            return parts[:at]
        case 1:
            return parts[:at] + parts[at + 1 :]
        case 2:
            return parts[: at + 1] + parts[at:]
        case 3:
            return rng.sample(parts, len(parts))
    return parts


def mutate(raw, rng):
    """Mostly overwrite bytes, which keeps many messages parsable; sometimes cut, insert or repeat."""
    data = bytearray(raw)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data) + 1)
        match rng.randrange(10):
            case 0:
                del data[at : at + rng.choice([1, 8, len(data)])]
            case 1:
                data[at:at] = rng.randbytes(rng.randint(1, 8))
            case 2:
                data += raw
            case _:
                data[at : at + 1] = [rng.choice([0, 1, 0x7E, 0x7F, 0x80, 0xFF, rng.randrange(256)])]
    return bytes(data)
