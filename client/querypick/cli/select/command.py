"""`querypick select`: from a file to the rows that should be labeled next."""

from functools import partial

import typer

from querypick.cli import common
from querypick.cli.common import UserError
from querypick.cli.select import options


def select(
    context: typer.Context,
    file: options.FileArgument,
    label: options.LabelOption = None,
    new_label: options.NewLabelOption = None,
    id_column: options.IdOption = None,
    classes: options.ClassesOption = None,
    ignore: options.IgnoreOption = None,
    column_type: options.ColumnTypeOption = None,
    embeddings: options.EmbeddingsOption = None,
    probabilities: options.ProbabilitiesOption = None,
    strategy: options.StrategyOption = "auto",
    param: options.ParamOption = None,
    batch_size: options.BatchSizeOption = 10,
    classifier: options.ClassifierOption = options.Classifier.logistic,
    scaling: options.ScalingOption = options.Scaling.auto,
    seed: options.SeedOption = 0,
    sheet: options.SheetOption = None,
    filled: options.FilledOption = None,
    merged: options.MergedOption = None,
    signals: options.SignalsOption = False,
    output_format: options.FormatOption = options.Format.table,
    ranked: options.RankedOption = None,
    report: options.ReportOption = None,
    overwrite: options.OverwriteOption = False,
    quiet: options.QuietOption = False,
    unlabeled: options.UnlabeledOption = None,
    encoding: options.EncodingOption = "utf-8-sig",
    delimiter: options.DelimiterOption = None,
    decimal: options.DecimalOption = None,
    no_quotes: options.NoQuotesOption = False,
    worksheet: options.WorksheetOption = None,
    header_row: options.HeaderRowOption = None,
    scheduler: options.SchedulerOption = None,
    scores: options.ScoresOption = None,
    server: common.ServerOption = None,
    token: common.TokenOption = None,
    token_file: common.TokenFileOption = None,
    tls: common.TlsOption = False,
    tls_ca: common.TlsCaOption = None,
    tls_client_cert: common.TlsClientCertOption = None,
    tls_client_key: common.TlsClientKeyOption = None,
    embedding_model: common.EmbeddingModelOption = None,
) -> None:
    """Pick the rows of a file that are most worth labeling next.

    Every option can also be set in the environment, as QUERYPICK_BATCH_SIZE for --batch-size.
    """
    if batch_size < 1:
        raise UserError(f"--batch-size must be at least 1, not {batch_size}")
    selection = options.Selection(
        strategy=strategy,
        params=common.parse_params(param),
        batch_size=batch_size,
        classifier=classifier,
        scaling=scaling,
        seed=seed,
        signals=signals,
    )
    label_name = _label_name(label, new_label)
    if scheduler is not None or scores is not None or file.is_dir():
        from querypick.cli.select.distributed import select_on_cluster

        select_on_cluster(context, selection)
        return

    from querypick.cli.select.inputs import Sources
    from querypick.cli.select.round import Destinations, run_round
    from querypick.files import FileError, ReadOptions

    sources = Sources(
        file=file,
        label=label_name,
        label_is_new=new_label is not None,
        id_column=id_column,
        classes=options.parse_classes(classes),
        ignore=ignore or (),
        column_types=options.parse_column_types(column_type or ()),
        embeddings=embeddings,
        probabilities=probabilities,
        filled=filled or (),
        options=ReadOptions(
            encoding=encoding,
            delimiter=options.parse_delimiter(delimiter),
            quotes=not no_quotes,
            decimal=None if decimal is None else decimal.value,
            worksheet=worksheet,
            header_row=header_row,
            unlabeled=tuple(unlabeled or ()),
        ),
    )
    destinations = Destinations(
        format=output_format,
        sheet=sheet,
        merged=merged,
        ranked=ranked,
        report=report,
        overwrite=overwrite,
        quiet=quiet,
    )
    connect = partial(
        common.connect,
        server,
        token=token,
        token_file=token_file,
        tls=tls,
        tls_ca=tls_ca,
        tls_client_cert=tls_client_cert,
        tls_client_key=tls_client_key,
        embedding_model=embedding_model,
    )
    try:
        run_round(sources, selection, destinations, connect)
    except FileError as error:
        raise UserError(str(error)) from error


def _label_name(label: str | None, new_label: str | None) -> str:
    if label is not None and new_label is not None:
        raise UserError("give --label or --new-label, not both")
    if name := (label or new_label or "").strip():
        return name
    raise UserError(
        "name the column of labels with --label COLUMN; "
        "if the file has none yet, give it a name with --new-label NAME"
    )
