"""The page of saved runs: one of them, or two side by side."""

from contextlib import suppress

from coopsim.errors import InputError
from coopsim.llm.pricing import dollars
from coopsim.server.catalogue import Entry
from coopsim.server.notices import Notices
from coopsim.server.playback import Playback
from coopsim.server.timeline import SavedTimeline, Timeline, view_of
from coopsim.server.wording import View, counted
from coopsim.server.workspace import Workspace


class SavedPlayback(Playback):
    commands = (*Playback.commands, "choose")

    def __init__(self, workspace: Workspace, notices: Notices) -> None:
        super().__init__(workspace, notices)
        self._chosen: list[tuple[str, Entry, SavedTimeline]] = []
        self._started = False
        self._listed: tuple[object, list[View]] = (None, [])

    @property
    def sources(self) -> list[Timeline]:
        return [source for _, _, source in self._chosen]

    def choose(self, side: int, key: str) -> None:
        """Show this run on the left (0) or the right (1). An empty key clears the right."""
        if side and not key:
            del self._chosen[1:]
            return
        entry = self.workspace.catalogue.entries().get(key)
        if entry is None:
            raise InputError("That run is not in the folder that this server was given.")
        if side and entry.model != self.kind:
            raise InputError("Only runs of one model can be shown side by side.")
        source = SavedTimeline(entry.folder)
        _describe(source)  # a damaged manifest is refused here, once
        chosen = (key, entry, source)
        if side:
            self._chosen[1:] = [chosen]
        elif entry.model == self.kind:
            self._chosen[:1] = [chosen]
        else:
            self._chosen, self.selected, self.cursor = [chosen], None, None

    def export(self, suffix: str) -> None:
        for _, entry, _ in self._chosen:
            self.animate(entry.folder, suffix)

    def _open_the_first(self, entries: dict[str, Entry]) -> None:
        """Of a sweep, its first two conditions."""
        key, first = next(iter(entries.items()))
        self.choose(0, key)
        with suppress(StopIteration):
            others = (
                k
                for k, e in entries.items()
                if e.group == first.group and e.condition != first.condition
            )
            self.choose(1, next(others))

    def view(self) -> View:
        catalogue = self.workspace.catalogue
        entries = catalogue.entries()
        with self.notices.catching():
            if entries and not self._started:
                self._started = True
                self._open_the_first(entries)
            for _, _, source in self._chosen:
                source.refresh()
        if entries is not self._listed[0]:
            self._listed = (
                entries,
                [
                    {"key": key, "group": e.group, "label": e.label, "model": e.model}
                    for key, e in entries.items()
                ],
            )
        library = {
            "runs": self._listed[1],
            "problems": catalogue.problems,
            "chosen": [
                {"key": key, "label": entry.label, "model": entry.model} | _describe(source)
                for key, entry, source in self._chosen
            ],
        }
        return self.stage() | {"settings": None, "activity": None, "library": library}


def _describe(source: SavedTimeline) -> View:
    config, manifest = source.config, source.run.manifest
    page = view_of(config["model"])
    facts = {key: str(config[key]).removesuffix(".0") for key in page.described}
    if payoffs := config.get("payoffs"):
        facts["payoffs"] = ", ".join(f"{name} {value:g}" for name, value in payoffs.items())
    facts["population"] = ", ".join(f"{n:,} {name}" for name, n in manifest["population"].items())
    if (usage := manifest["usage"])["calls"]:
        facts |= {key: str(config[key]) for key in page.described_with_llm}
        price = "price unknown" if usage["usd"] is None else dollars(usage["usd"])
        facts["temperature"] = f"{config['llm']['temperature']:g}"
        facts["spent"] = f"{counted(usage['calls'], 'call')}, {price}"
    status = {"running": "being written, or killed"}.get(source.run.status, source.run.status)
    return {"facts": list(facts.items()), "status": status, "message": manifest["message"]}
