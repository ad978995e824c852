// Gathers what a recording says about itself, from its sections and from records in its data.
#include <algorithm>
#include <map>
#include <utility>

#include "file/damage_mark.hpp"
#include "file/feature_codec.hpp"
#include "file/file_header.hpp"
#include "file/file_order.hpp"
#include "pevent/other_records.hpp"
#include "pevent/simpleperf.hpp"
#include "record/frame.hpp"
#include "record/limits.hpp"

namespace pevent {
namespace {

class Description {
 public:
  explicit Description(Reader::State& state)
      : state_(state), events_(state.events), records_(state, Views::fleeting_without_trace) {}

  Result<void> gather() {
    for (const Section& section : state_.sections) sections_[section.feature] = section;
    while (const Record* record = records_.next()) {
      if (std::pair(records_.position().part, record->offset) > state_.last_description) break;
      if (!from_kernel(record->type)) take(*record);
      if (events_.size() > limit::events || id_count_ > limit::event_ids) {
        return record_error(*record, ErrorCode::limit,
                            "more than 65,536 events or 16,777,216 event ids");
      }
    }
    state_.sections.clear();
    for (const auto& [feature, section] : sections_) {
      state_.sections.push_back(section);
      if (const auto decoded = decode_feature(section, state_.order, state_.features); !decoded) {
        report(decoded.error());
      } else if (feature == Feature::nr_cpus && claims_too_many_cpus()) {
        return Error{ErrorCode::limit, state_.parts.front().name, section.offset,
                     "claims more than 65,536 CPUs"};
      }
    }
    if (state_.features.tracing_data.empty())
      state_.features.tracing_data = simpleperf_tracing_data_;
    name_events();
    if (state_.form != Form::bare) state_.table = EventTable(std::move(events_), state_.order);
    return {};
  }

 private:
  [[nodiscard]] bool claims_too_many_cpus() const {
    const auto& count = state_.features.nr_cpus;
    return count && std::max(count->available, count->online) > limit::cpus;
  }

  void report(Error error) {
    if (error.file.empty()) error.file = state_.parts.front().name;
    if (state_.damage.size() < limit::reported_errors) state_.damage.push_back(std::move(error));
  }

  template <class Body>
  void on(const Record& record, auto use) {
    if (record.type != Body::type) return;
    records_.keep();  // the description points into it
    if (auto body = parse<Body>(record)) {
      use(*body);
    } else {
      report(body.error());
    }
  }

  void take(const Record& record) {
    take_damage_mark(record, state_);
    on<HeaderAttr>(record, [&](HeaderAttr& body) {
      id_count_ += body.ids.size();
      events_.push_back({std::move(body.attr), std::move(body.ids)});
    });
    on<HeaderFeature>(record, [&](const HeaderFeature& body) {
      // An empty one past those we know marks the end of the features.
      const Feature feature{static_cast<u32>(body.feat_id)};
      if (body.feat_id >= feature_count || (body.data.empty() && name(feature) == "UNKNOWN"))
        return;
      sections_[feature] = {feature, body.data, record.offset};
    });
    on<HeaderTracingData>(record, [&](const HeaderTracingData& body) {
      if (body.shape == HeaderTracingData::Shape::enclosed) {
        simpleperf_tracing_data_ = body.data;
      } else {
        sections_[Feature::tracing_data] = {Feature::tracing_data, body.data, record.offset};
      }
    });
    on<simpleperf::TracingData>(record,
                                [&](const auto& body) { simpleperf_tracing_data_ = body.data; });
    on<BuildId>(record, [&](const BuildId& body) { state_.features.build_ids.push_back(body); });
    on<EventUpdate>(record, [&](const EventUpdate& body) {
      if (body.kind == EventUpdate::Kind::name)
        names_by_id_[body.id] = body.text.substr(0, limit::name_bytes);
    });
    on<HeaderEventType>(record,
                        [&](const auto& body) { names_by_config_[body.event_id] = body.name; });
    on<simpleperf::EventId>(record, [&](const simpleperf::EventId& body) {
      id_count_ += body.entries.size();
      for (const auto& entry : body.entries) {
        if (entry.attr_index < events_.size())
          events_[entry.attr_index].ids.push_back(entry.event_id);
      }
    });
    on<AuxtraceInfo>(record, [&](const AuxtraceInfo& body) {
      if (state_.auxtrace_info) return;
      state_.auxtrace_info = record;
      state_.trace_kind = body.kind;
    });
    on<TimeConv>(record, [&](const TimeConv& body) {
      if (!state_.time_conv && body.usable()) state_.time_conv = body;
    });
  }

  void name_events() {
    if (const auto section = sections_.find(Feature::event_desc); section != sections_.end()) {
      auto named = decode_event_desc(section->second, state_.order);
      if (!named) report(named.error());
      if (named) take_names(*named);
    }
    for (const Features::Setting& setting : state_.features.simpleperf_meta_info) {
      if (setting.name == "event_type_info") take_simpleperf_names(setting.value);
    }
    for (Event& event : events_) {
      for (const u64 id : event.ids) {
        if (event.name.empty() && names_by_id_.contains(id)) event.name = names_by_id_[id];
      }
      if (const auto found = names_by_config_.find(event.attr.config);
          found != names_by_config_.end() && event.name.empty()) {
        event.name = found->second.substr(0, limit::name_bytes);
      }
    }
  }

  void take_names(std::vector<Event>& named) {
    if (named.size() != events_.size()) return;
    for (std::size_t i = 0; i < named.size(); ++i)
      events_[i].name = named[i].name.substr(0, limit::name_bytes);
  }

  // Lines of "NAME,TYPE,CONFIG".
  void take_simpleperf_names(std::string_view lines) {
    std::map<std::string_view, std::string_view> names;
    while (!lines.empty()) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
      const std::size_t comma = line.find(',');
      if (comma <= limit::name_bytes) names.emplace(line.substr(comma + 1), line.substr(0, comma));
    }
    for (Event& event : events_) {
      const auto found =
          names.find(std::to_string(event.attr.type) + "," + std::to_string(event.attr.config));
      if (event.name.empty() && found != names.end()) event.name = found->second;
    }
  }

  Reader::State& state_;
  std::vector<Event>& events_;
  FileOrder records_;
  u64 id_count_ = 0;
  std::map<Feature, Section> sections_;
  std::map<u64, std::string_view> names_by_id_, names_by_config_;
  Bytes simpleperf_tracing_data_;
};

}  // namespace

Result<void> gather_description(Reader::State& state) { return Description(state).gather(); }

}  // namespace pevent
