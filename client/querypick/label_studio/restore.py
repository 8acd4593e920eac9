"""Give a project its own settings back, and remove the rankings. A job's labels always stay."""

from dataclasses import dataclass, replace

from querypick.label_studio import rankings
from querypick.label_studio.api import ProjectApi
from querypick.label_studio.rankings import RECEIPTS, ProjectSettings, Ranking


@dataclass(frozen=True)
class Restored:
    settings: ProjectSettings
    changed: bool  # whether the project had other settings
    rankings: int  # how many were deleted
    receipts: int  # how many the project had


def restore(
    api: ProjectApi, *, keep_rankings: bool = False, end_job: bool = False, dry_run: bool = False
) -> Restored:
    """Safe to repeat, and to cut off: the rankings, which record the settings, go last."""
    project, versions = api.project(), api.versions()
    own = rankings.own_settings(project, versions)
    exists = versions.count(own.model_version) or versions.is_live(own.model_version)
    if not exists and own.model_version != project.model_version:
        own = replace(own, model_version="")  # its predictions were deleted, so it can no longer be chosen
    stored = list(rankings.stored_rankings(versions))
    involved = bool(stored or Ranking.parse(project.model_version))
    changed = involved and own != ProjectSettings(project.sampling, project.model_version or "")
    doomed = [] if keep_rankings else [ranking.name for ranking in stored]
    receipts = versions.count(RECEIPTS)
    if not dry_run:
        if changed:
            api.configure(sampling=own.sampling, model_version=own.model_version)
        for version in doomed + [RECEIPTS] * bool(end_job and receipts):
            # Deleting any version whole would also unset the project's live model.
            is_live = versions.is_live(own.model_version)
            api.delete_version(version, versions.count(version), one_by_one=is_live)
    return Restored(own, changed, len(doomed), receipts)
