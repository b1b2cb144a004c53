<?xml version="1.0" encoding="UTF-8"?>
<TEI xml:space="preserve" xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader>
<fileDesc>
<titleStmt><title level="a" type="main">Tracking birds</title></titleStmt>
<publicationStmt><availability status="unknown"><p>Copyright</p></availability></publicationStmt>
<sourceDesc><biblStruct><analytic><title>Tracking birds</title></analytic><idno type="DOI">10.1000/birds</idno></biblStruct></sourceDesc>
</fileDesc>
<profileDesc><abstract><div><p>We track.</p></div></abstract></profileDesc>
</teiHeader>
<text>
<body>
<div><head n="2.">Methods</head></div>
<div><head n="2.1.">Models</head><p>We used Stan <ref type="bibr">2,</ref><ref type="bibr">3</ref> and JAGS <ref type="bibr">[4,</ref><ref type="bibr">5]</ref>.</p><formula>y = x</formula></div>
<div><p>It went on.</p></div>
<div><head>Priors</head></div>
<div><head n="3.">Findings</head></div>
<figure type="table"><head>Table 1</head><label>1</label><figDesc>Runs.</figDesc><table><row><cell>Stan</cell></row></table></figure>
<note place="foot" n="1">At example.org</note>
</body>
<back>
<div type="availability"><div><head>Code availability</head><p>On request.</p></div></div>
<div type="references"><listBibl><biblStruct><idno type="DOI">10.1000/cited</idno></biblStruct></listBibl></div>
</back>
</text>
</TEI>
