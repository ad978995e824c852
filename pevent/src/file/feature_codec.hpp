// Feature sections to values and back.
#pragma once

#include <map>
#include <vector>

#include "pevent/event.hpp"
#include "pevent/features.hpp"

namespace pevent {

using EncodedSections = std::map<Feature, std::vector<std::uint8_t>>;

// Sets the member that the section stands for, if any, to as much as can be read. The error has no
// file.
Result<void> decode_feature(const Section& section, ByteOrder order, Features& features);
// Adds a section for each member that is not empty.
Result<void> encode_features(const Features& features, ByteOrder order, EncodedSections& sections);

// EVENT_DESC, which repeats the events and adds their names.
Result<std::vector<Event>> decode_event_desc(const Section& section, ByteOrder order);
std::vector<std::uint8_t> encode_event_desc(const std::vector<Event>& events, ByteOrder order);

}  // namespace pevent
