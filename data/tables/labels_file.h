// Data sets whose labels are in tables.
#pragma once

#include "data/tables/table_columns.h"

namespace fovea {

/// A row is in the split that its own cell or else its table's name gives.
Dataset read_tables(const std::vector<LabelsTable>& tables, const ImageIndex& images);

/// The table is the whole data set, even if it is called test.csv.
Dataset read_table_alone(LabelsTable table, const ImageIndex& images);

/// Points the rows of a run's split.csv at its images, if the run or they have moved.
void follow_moved_images(LabelsTable& table);

}  // namespace fovea
