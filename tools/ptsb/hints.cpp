#include "hints.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "report/calls/function_filter.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

struct Hint {
  std::string_view names;  // between commas
  std::string_view text;
};

constexpr Hint perf_commands[] = {
    {"script", "use `ptsb decode`, or `ptsb calls` for a call trace"},
    {"report,top", "use `ptsb profile`"},
    {"annotate", "use `ptsb profile --annotate NAME`"},
    {"diff", "use `ptsb profile --diff OTHER`"},
    {"archive,buildid-cache", "use `ptsb pack`"},
    {"buildid-list,evlist", "use `ptsb info`"},
    {"inject", "use `ptsb export` or `ptsb convert`; jitdumps are read as they are"},
    {"data", "use `ptsb convert`"},
    {"timechart", "use `ptsb export --format perfetto`"},
    {"help", "use `ptsb --help` or `ptsb COMMAND --help`"},
    {"version", "use `ptsb --version`"}};

constexpr Hint perf_options[] = {
    {"--insn-trace", "use `ptsb decode -F +insn`, or `-F +disasm`"},
    {"--xed", "use `ptsb decode -F +disasm`"},
    {"--call-trace,--call-ret-trace", "use `ptsb calls`"},
    {"--graph-function", "use `ptsb calls --function NAME`"},
    {"--max-stack", "use `ptsb calls --depth N`"},
    {"--ns", "leave it out, since times always have nanoseconds"},
    {"--deltatime", "use `ptsb decode --reltime`, or `ptsb calls` for durations"},
    {"-D,--dump-raw-trace,--dump-unsorted-raw-trace",
     "use `ptsb dump` for the records, and `ptsb dump --packets` for the trace"},
    {"--header,--header-only,-I,--show-info", "use `ptsb info`"},
    {"--show-mmap-events,--show-task-events,--show-switch-events,--show-lost-events,"
     "--show-bpf-events,--show-text-poke-events",
     "use `ptsb decode --sideband`, or `ptsb dump --type TYPE`"},
    {"--show-namespace-events,--show-cgroup-events,--show-round-events",
     "use `ptsb dump --type TYPE`"},
    {"--kallsyms", "use `--kcore DIR`, with kallsyms beside the kcore"},
    {"--full-source-path", "use `ptsb decode -F +srcline`, which has whole paths"},
    {"--demangle,--demangle-kernel", "leave it out, since names are always demangled"},
    {"--stdio,-a,--all-cpus,-G,--hide-call-graph", "leave it out, since that is the default"},
    {"--sort", "use `ptsb profile --by`"},
    {"--script,--gen-script,--dlfilter", "give a script the lines of `ptsb decode --json`"}};

constexpr Hint itrace_letters[] = {{"i", "`ptsb decode` for instructions"},
                                   {"b,l,L", "`ptsb decode --branches` for branches"},
                                   {"c,r", "`ptsb calls` for calls and returns"},
                                   {"x,w,p,I", "`ptsb decode --events` for events"},
                                   {"g,G", "`ptsb calls --function NAME --stack` for call chains"},
                                   {"d", "`ptsb dump --packets` for packets"}};

constexpr Hint perf_fields[] = {
    {"addr,flags,brstack,brstacksym", "`--branches` gives each branch's kind and target"},
    {"dsoff", "`elfaddr` is the address in the ELF file"},
    {"event,synth", "`--events` adds events"},
    {"callindent", "`ptsb calls` indents calls"},
    {"ipc", "`ptsb profile` gives instructions per cycle"},
    {"srccode", "`ptsb profile --annotate NAME` shows source"}};

bool is_among(std::string_view names, std::string_view name) {
  return std::ranges::count(split(names), name) != 0;
}

std::string_view text_for(std::span<const Hint> hints, std::string_view name) {
  const auto found =
      std::ranges::find_if(hints, [&](const Hint& hint) { return is_among(hint.names, name); });
  return found != hints.end() ? found->text : "";
}

bool takes(const Synopsis& command, std::string_view option) {
  return std::ranges::any_of(command.arguments,
                             [&](const Argument& one) { return is_among(one.names, option); });
}

std::string itrace_hint(std::string_view value) {
  std::vector<std::string_view> uses;
  bool in_period = false;  // as in i100us, whose unit is no letter of its own
  for (const char letter : value) {
    const bool is_unit = in_period && std::string_view("numsit").find(letter) != value.npos;
    in_period = is_unit || std::isdigit(static_cast<unsigned char>(letter)) != 0;
    const std::string_view use = in_period ? "" : text_for(itrace_letters, {&letter, 1});
    if (!use.empty() && std::ranges::count(uses, use) == 0) uses.push_back(use);
  }
  if (uses.empty()) uses = {itrace_letters[0].text, itrace_letters[1].text};
  return fmt::format("use {}", fmt::join(uses, ", and "));
}

// `command` is null if none was given. Empty if there is nothing to say.
std::string option_hint(const std::string& word, const Synopsis* command,
                        std::span<const Synopsis> commands) {
  const bool is_long = word.starts_with("--");
  const std::string option = word.substr(0, is_long ? word.find('=') : 2);
  if (command != nullptr && takes(*command, option)) return "";
  if (command != nullptr && command->name == "record") {
    return in_quotes(option) +
           " is not ptsb's; put -- before the command, and perf's options in --perf '...'";
  }
  const std::string text = option == "--itrace" ? itrace_hint(word.substr(option.size()))
                                                : std::string(text_for(perf_options, option));
  if (!text.empty()) return in_quotes(word) + " is perf's; " + text;
  if (command == nullptr) return "";

  std::vector<std::string> others;
  for (const Synopsis& other : commands) {
    if (takes(other, option)) others.push_back("`ptsb " + other.name + '`');
  }
  if (!others.empty())
    return fmt::format("{} is an option of {}", in_quotes(option), fmt::join(others, ", "));
  std::set<std::string> names;
  for (const Argument& argument : command->arguments) {
    for (const std::string& name : split(argument.names)) {
      if (is_long && name.starts_with("--")) names.insert(name.substr(2));
    }
  }
  const std::vector<std::string> near = report::nearest_names(option.substr(2), names);
  return near.empty() ? "" : in_quotes(option) + " is no option; nearest: --" + near.front();
}

}  // namespace

std::string command_hint(const std::string& word, std::span<const Synopsis> commands) {
  const std::string opening = in_quotes(word) + " is no command";
  if (const auto text = text_for(perf_commands, word); !text.empty())
    return fmt::format("{}; {}", opening, text);
  if (::access(word.c_str(), F_OK) == 0)
    return opening + "; put one before the recording, as in `ptsb decode FILE`";
  std::set<std::string> names;
  for (const Synopsis& command : commands) names.insert(command.name);
  return opening + report::nearest_remark(word, names) + "; see `ptsb --help`";
}

std::vector<std::string> option_hints(std::span<const std::string> words,
                                      std::span<const Synopsis> commands) {
  std::vector<std::string> hints;
  if (words.empty()) return hints;
  const auto found = std::ranges::find(commands, words.front(), &Synopsis::name);
  const Synopsis* const command = found != commands.end() ? &*found : nullptr;
  for (const std::string& word : words) {
    if (word == "--") break;
    if (word.size() < 2 || word.front() != '-' || word == "--help") continue;
    if (std::string hint = option_hint(word, command, commands); !hint.empty())
      hints.push_back(std::move(hint));
  }
  return hints;
}

std::string_view hint_for_field(std::string_view field) { return text_for(perf_fields, field); }

}  // namespace ptsb::cli
