#include "plugin/perf_mapper.hpp"

#include <filesystem>

#include "model/maps_line.hpp"
#include "support/lines.hpp"

namespace ptsb::plugin {
namespace {

// Files are opened much later, and by then the host may have changed its working folder.
std::optional<std::string> absolute_path(const char* path) {
  if (path == nullptr) return {};
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute;
}

}  // namespace

PerfMapper::PerfMapper(Session& session, const pt_sb_pevent_config& config)
    : session_(session),
      channel_(std::make_shared<const std::string>(or_empty(config.filename))),
      sysroot_(absolute_path(config.sysroot).value_or("")),
      vdsos_{std::nullopt, absolute_path(config.vdso_x64), absolute_path(config.vdso_x32),
             absolute_path(config.vdso_ia32)} {}

int PerfMapper::map(Pid pid, const model::Origin& origin) {
  const std::shared_ptr<Context> context = session_.contexts.get(pid);
  auto mapped = std::make_shared<FileOrigin>(FileOrigin{origin, nullptr, channel_});
  CodeFiles& files = session_.shared->files;
  int problem = ptse_section_lost;
  if (origin.backing == model::Backing::file) {
    mapped->file = files.find(sysroot_, origin.name);
    problem = check_bytes(*mapped);
  } else if (origin.backing == model::Backing::vdso) {
    const std::optional<std::string>& path = vdso(context->abi);
    if (path) mapped->file = files.find({}, *path);
    problem = path ? check_bytes(*mapped) : -pte_bad_config;
  }
  const int status = context->map(std::move(mapped));
  return problem != 0 ? problem : status;
}

int PerfMapper::map_all(Pid pid, std::string_view maps) {
  const std::string label = "/proc/" + std::to_string(raw(pid)) + "/maps";
  int result = 0;
  for (std::string_view rest = maps; !rest.empty();) {
    const std::size_t at = maps.size() - rest.size();
    const std::string line(pevent::support::take_line(rest));
    if (line.find_first_not_of(" \t") == std::string::npos) continue;
    int problem = 0;
    if (const auto origin = model::parse_maps_line(line); !origin) {
      problem = result = -pte_bad_packet;
    } else if (origin->executable) {
      problem = map(pid, *origin);
    }
    if (problem == 0) continue;
    if (const int answer = session_.shared->report(problem, label.c_str(), at); answer < 0) {
      return answer;
    }
  }
  return result;
}

const std::optional<std::string>& PerfMapper::vdso(Abi abi) const { return vdsos_[raw(abi)]; }

}  // namespace ptsb::plugin
